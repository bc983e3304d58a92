"""What every file reader is given, and how one says that a file holds no table."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from relnb.errors import TableError
from relnb.model.declarations import Columns


class NoTable(TableError):
    """The file is sound, but no table. The message completes "Skipped x: …"."""


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """How to read a file. What is not given is found out."""

    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    password: str | None = field(default=None, repr=False)
    keys: Mapping[str, Columns] = field(default_factory=dict)
    """Declared keys by case-folded table name, through which nested lists refer to their rows."""
    plain_keys: Mapping[str, Collection[str]] = field(default_factory=dict)
    """Likewise, columns that are only compared, so that `7` may as well arrive as a number."""
    in_folder: bool = False
    """Name a sheet `stem.sheet`, as other files may have sheets of the same name."""
    expected: bool = True
    """The user pointed at this file or named its table, so it is not taken for prose."""
