"""Find which columns refer to which tables, and prove it on every filled value."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from relnb.analysis import Analysis, check
from relnb.errors import (
    AnalysisFileError,
    CatalogError,
    ExportError,
    LineageError,
    LoadError,
    MissingExtraError,
    RelnbError,
    SchemaError,
    SettingError,
    SourceError,
    TableError,
)
from relnb.version import __version__

if TYPE_CHECKING:
    from relnb.catalog import Catalog
    from relnb.lineage import trace_lineage
    from relnb.load import load_table
    from relnb.sources.databases import Database
    from relnb.sources.web import Datasette, ExactOnline, OAuth2, OData, Rest, Salesforce

# These bring an HTTP or SQL library with them, so they are imported on first use.
_ON_FIRST_USE = {
    "Catalog": "relnb.catalog",
    "Database": "relnb.sources.databases",
    "Datasette": "relnb.sources.web",
    "ExactOnline": "relnb.sources.web",
    "OAuth2": "relnb.sources.web",
    "OData": "relnb.sources.web",
    "Rest": "relnb.sources.web",
    "Salesforce": "relnb.sources.web",
    "load_table": "relnb.load",
    "trace_lineage": "relnb.lineage",
}

__all__ = [
    "Analysis",
    "AnalysisFileError",
    "Catalog",
    "CatalogError",
    "Database",
    "Datasette",
    "ExactOnline",
    "ExportError",
    "LineageError",
    "LoadError",
    "MissingExtraError",
    "OAuth2",
    "OData",
    "RelnbError",
    "Rest",
    "Salesforce",
    "SchemaError",
    "SettingError",
    "SourceError",
    "TableError",
    "__version__",
    "check",
    "load_table",
    "trace_lineage",
]


def __getattr__(name: str) -> Any:
    if name in _ON_FIRST_USE:
        return getattr(import_module(_ON_FIRST_USE[name]), name)
    if name in ("demo", "testing"):
        return import_module(f"relnb.{name}")
    raise AttributeError(f"module 'relnb' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
