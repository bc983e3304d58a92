"""A block of NDJSON in one call. Each gives up on a block that needs a look line by line."""

from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any, TypedDict

import msgspec

from relnb.model.declarations import Columns
from relnb.sources.files.text import count_lines
from relnb.sources.records import Row, Shape

Decoding = Callable[[bytes], list[Any]]

_PLAIN = int | float | str | bool | None
_PIECE_BYTES = 64 << 10
"""Rows that are thrown away at once stay in the processor's cache."""


def plain_rows(block: bytes, wanted: Columns | None) -> list[Row] | None:
    """The rows, with only the fields that lead to the `wanted` columns."""
    return _decoded(block, lambda: _picking(wanted))


def rows_within(shape: Shape, block: bytes) -> int:
    """The number of rows, if they hold nothing that the shape lacks; otherwise 0."""
    if shape.lists:
        return 0
    fields = tuple((name, name in shape.only_null) for name in shape.columns)
    count = start = 0
    while start < len(block):
        end = block.find(b"\n", start + _PIECE_BYTES) + 1 or len(block)
        if (rows := _decoded(block[start:end], lambda: _checking(fields))) is None:
            return 0
        count, start = count + len(rows), end
    return count


def _decoded(block: bytes, decoding: Callable[[], Decoding]) -> list[Any] | None:
    with suppress(ValueError, ArithmeticError, RecursionError, msgspec.MsgspecError):
        rows = decoding()(block)
        if len(rows) == count_lines(block):
            return rows
    return None


@lru_cache(8)
def _picking(wanted: Columns | None) -> Decoding:
    if wanted is None:
        return msgspec.json.Decoder(dict, float_hook=Decimal).decode_lines
    names = {n[:end] for n in wanted for end, mark in enumerate(f"{n}.") if mark == "."}
    Picked = TypedDict("Picked", dict.fromkeys(names, Any), total=False)  # type: ignore[misc]
    return msgspec.json.Decoder(Picked, float_hook=Decimal).decode_lines


@lru_cache(8)
def _checking(fields: tuple[tuple[str, bool], ...]) -> Decoding:
    kind = msgspec.defstruct(
        "Row",
        [(f"f{at}", None if null else _PLAIN, None) for at, (_, null) in enumerate(fields)],
        rename={f"f{at}": name for at, (name, _) in enumerate(fields)},
        forbid_unknown_fields=True,
        gc=False,
    )
    return msgspec.json.Decoder(kind).decode_lines
