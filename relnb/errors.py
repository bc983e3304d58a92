"""The errors that relnb raises on purpose. No message holds a row value or a credential.

RelnbError
├── SettingError        a setting or argument is not valid
├── SchemaError         a declaration is not valid, or does not fit the source
├── SourceError         the source cannot be opened
│   └── TableError      one table cannot be read; the others go on
├── AnalysisFileError   a saved analysis cannot be opened
├── ExportError         a report or schema cannot be written
├── CatalogError        a defined table cannot be loaded
├── LoadError           a relational load was refused or undone
├── LineageError        SQL cannot be traced at all
└── MissingExtraError   an optional dependency is not installed
"""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class RelnbError(Exception):
    """The base of every error that relnb raises on purpose."""


class SettingError(RelnbError, ValueError):
    """A setting or argument is not valid."""


class SchemaError(RelnbError):
    """A declaration is not valid, or does not fit the source."""


class SourceError(RelnbError):
    """The source cannot be opened."""


class TableError(SourceError):
    """One table cannot be read."""


class AnalysisFileError(RelnbError):
    """A saved analysis is damaged, too new, or of another connection."""


class ExportError(RelnbError):
    """A report or schema cannot be written."""


class CatalogError(RelnbError):
    """A defined table cannot be loaded."""


class LoadError(RelnbError):
    """A relational load was refused or undone."""


class LineageError(RelnbError):
    """SQL cannot be traced at all."""


class MissingExtraError(RelnbError, ImportError):
    """An optional dependency is not installed."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return ` Did you mean 'x'?` for the nearest known name, or nothing."""
    by_folded = {option.casefold(): option for option in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.4)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {module}, from relnb's {extra!r} extra. "
            f'In the relnb folder, run: pip install ".[{extra}]"'
        ) from error
