"""Find which columns refer to which tables, and prove it on every filled value."""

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
lazy import relnb.demo as demo
lazy import relnb.testing as testing

# These bring an HTTP, SQL or test library with them.
lazy from relnb.catalog import Catalog
lazy from relnb.lineage import trace_lineage
lazy from relnb.load import load_table
lazy from relnb.sources.databases import Database
lazy from relnb.sources.web import Datasette, ExactOnline, OAuth2, OData, Rest, Salesforce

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
    "demo",
    "load_table",
    "testing",
    "trace_lineage",
]
