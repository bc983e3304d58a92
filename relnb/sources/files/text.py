"""A text file, gzipped or not, as blocks of whole lines in UTF-8."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice, zip_longest
from pathlib import Path

import numpy as np
lazy from charset_normalizer import from_bytes

from relnb.errors import TableError

MAX_ROW_BYTES = 64 << 20
_GZIP = b"\x1f\x8b"


def text_blocks(
    path: Path, encoding: str | None, size: int, longest: int = MAX_ROW_BYTES
) -> Iterator[bytes]:
    """Blocks of about `size` bytes, each ending in a line end. Decoding is always strict."""
    try:
        with _open(path) as file:
            head = file.read(size)
            chunks: Iterable[bytes] = chain([head], iter(partial(_read, file, size), b""))
            if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or 0 in head[:4]:
                encoding = encoding or _wide_encoding(head, path)
            elif head.startswith(codecs.BOM_UTF8):
                encoding = "utf_8"
            if encoding:
                chunks = (text.encode() for text in codecs.iterdecode(chunks, encoding))
            narrow = "utf_8" if encoding else None
            for block in _whole_lines(chunks, path, longest):
                if not _is_ascii(block):
                    narrow = narrow or _narrow_encoding(block)
                    text = block.decode(narrow)
                    block = block if narrow == "utf_8" else text.encode()
                    block = block.removeprefix(codecs.BOM_UTF8)
                yield block
    except UnicodeError:
        raise _undecodable(path, encoding or narrow or "utf_8") from None
    except EOFError, zlib.error, gzip.BadGzipFile:
        raise TableError(f"{path.name} is cut off or damaged: it cannot be unpacked.") from None
    except LookupError:
        raise TableError(f"{path.name}: {encoding!r} is no known encoding.") from None


def last_line(path: Path) -> str:
    """The last line with content of a plain file, as far as it is ASCII."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 4096, 0))
        lines = file.read().rstrip(b"\r\n,;\t ").splitlines()
    return lines[-1].decode("ascii", "replace") if len(lines) > 1 else ""


def count_lines(text: bytes) -> int:
    feeds = int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
    return feeds + (text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else 0)


def _is_ascii(block: bytes) -> bool:
    """Three times as quick as `bytes.isascii`, and other threads can run meanwhile."""
    return bool(np.frombuffer(block, np.uint8).max(initial=0) < 0x80)


def _open(path: Path) -> io.BufferedReader | gzip.GzipFile:
    """Go by the content, since browsers unpack a download and keep its name."""
    with path.open("rb") as file:
        packed = file.read(2) == _GZIP
    return gzip.GzipFile(path) if packed else path.open("rb")


def _read(file: io.BufferedReader | gzip.GzipFile, size: int) -> bytes:
    """Where seeking is free, stop at a line end: that spares `_whole_lines` a copy."""
    if isinstance(file, io.BufferedReader):
        start = file.tell()
        file.seek(start + size)
        size += len(file.readline(size))
        file.seek(start)
    return file.read(size)


def _whole_lines(chunks: Iterable[bytes], path: Path, longest: int) -> Iterator[bytes]:
    begun: list[bytes | memoryview] = []
    for chunk in chunks:
        # A carriage return at the very end may be the first half of a line end.
        end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
        if end == len(chunk) and not any(begun):
            yield chunk
        elif end:
            yield b"".join([*begun, memoryview(chunk)[:end]])
            begun = []
        begun.append(chunk[end:])
        if sum(map(len, begun)) > longest:
            raise TableError(f"{path.name} has a line over the limit of {longest >> 20:,} MB.")
    if any(begun):
        yield b"".join([*begun, b"\n"])


def _fitting(sample: bytes, encodings: list[str]) -> list[str]:
    """The encodings that decode the sample, the most plausible first."""
    # Keys are not prose, so no text is too odd to be right.
    matches = from_bytes(sample, cp_isolation=encodings, threshold=100, preemptive_behaviour=False)
    return [encoding for match in matches for encoding in match.could_be_from_charset]


def _wide_encoding(head: bytes, path: Path) -> str:
    wide = ["utf_16", "utf_32", "utf_16_be" if head[0] == 0 else "utf_16_le"]
    # One of the two cuts falls between whole characters.
    fitting = _fitting(head[:4096], wide) or _fitting(head[:4094], wide)
    if not fitting:
        raise TableError(f"{path.name} is damaged, or no text file.")
    return fitting[0]


def _narrow_encoding(block: bytes) -> str:
    """Judge by the first lines that are not ASCII, wherever in the file they come.

    Windows-1252 is the only code page on offer. A short file cannot tell one from another, so the
    same key would read differently from file to file.
    """
    lines = list(islice((line for line in block.splitlines() if not line.isascii()), 200))
    sample = b"\n".join(lines)
    # UTF-8 with a damaged byte also fits Windows-1252, which would garble every sound key.
    sound = sum(line.decode(errors="ignore").encode() == line for line in lines)
    return "cp1252" if 2 * sound < len(lines) and _fitting(sample, ["cp1252"]) else "utf_8"


def _undecodable(path: Path, encoding: str) -> TableError:
    """Find the first line that two forgiving decoders disagree on."""
    with (
        io.TextIOWrapper(_open(path), encoding, "replace") as marked,
        io.TextIOWrapper(_open(path), encoding, "ignore") as dropped,
    ):
        pairs = enumerate(zip_longest(marked, dropped), 1)
        line = next((number for number, (one, other) in pairs if one != other), 1)
    name = re.sub("^CP", "Windows-", encoding.upper().replace("_", "-"))
    return TableError(
        f"{path.name}, line {line}: this is not {name} text. The file is damaged, or mixes "
        "encodings, or has one that must be named. Save it as UTF-8, or give its `encoding`."
    )
