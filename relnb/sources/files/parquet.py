"""Parquet files, and folders of them that make one table."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from relnb.sources.files.options import FileOptions, NoTable
from relnb.sources.frames import LocalTable, Part, lazy_tables

SUFFIXES = (".parquet", ".pq", ".parq")
_PARTITION = re.compile(r"([^=]+)=(.*)")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_PART_NAME = re.compile(r"part[-_.]\d|data_\d+\.|[0-9a-f]{32}-\d", re.IGNORECASE)

_Partition = dict[str, str | None]


def parquet_tables(path: Path, name: str, options: FileOptions) -> list[LocalTable]:
    parts = _folder_parts(path) if path.is_dir() else [_part(path, path.name, {})]
    return lazy_tables(name, parts, options.keys.get(name.casefold(), ()))


def is_part(path: Path) -> bool:
    """Whether this is named as Spark, Arrow and DuckDB name a piece of a table."""
    if _PARTITION.fullmatch(path.name):
        return path.is_dir()
    return path.suffix.lower() in SUFFIXES and bool(_PART_NAME.match(path.name))


def _folder_parts(folder: Path) -> list[Part]:
    if (folder / "_delta_log").exists() or any(folder.glob("metadata/*.metadata.json")):
        raise NoTable("a Delta or Iceberg table, whose files hold old rows too; pass a lazy frame")
    files = list(_files(folder, {}))
    # Parts differ in a number only. Files such as orders and customers are tables of their own.
    stems = {file.stem for file, at in files if not (at or is_part(file))} - {"data", folder.name}
    kinds = {re.sub(r"\d+", "0", stem) for stem in stems}
    if not files or len(kinds) > 1 or any("0" not in kind for kind in kinds):
        raise NoTable("a folder that is no partitioned Parquet table; check it on its own")
    return [_part(file, file.relative_to(folder.parent).as_posix(), at) for file, at in files]


def _files(folder: Path, partition: _Partition) -> Iterator[tuple[Path, _Partition]]:
    for entry in sorted(folder.iterdir()):
        named = _PARTITION.fullmatch(entry.name)
        if entry.name.startswith(".") or (entry.name.startswith("_") and not named):
            continue
        if not entry.is_dir():
            if entry.suffix.lower() in SUFFIXES or (partition and _is_parquet(entry)):
                yield entry, partition
        elif named:
            value = None if named[2] == _NO_VALUE else unquote(named[2])
            yield from _files(entry, {**partition, unquote(named[1]): value})
        elif partition or not re.search(r"[^\W\d_]", entry.name):
            yield from _files(entry, partition)


def _is_parquet(path: Path) -> bool:
    """Hive and Athena give their files no extension."""
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def _part(path: Path, shown: str, partition: _Partition) -> Part:
    fault = f"{shown} is damaged, cut off or no Parquet file."
    unsized = Part(pl.scan_parquet(path, glob=False, hive_partitioning=False), None, fault)
    with unsized.reading() as frame:
        rows = frame.select(pl.len()).collect().item()
        if partition:
            # Kept as text: Polars' own reading of folder names would turn 007 into 7.
            own = frame.collect_schema()
            added = {name: value for name, value in partition.items() if name not in own}
            frame = frame.with_columns(pl.lit(v, pl.String).alias(k) for k, v in added.items())
    return Part(frame, rows, fault)
