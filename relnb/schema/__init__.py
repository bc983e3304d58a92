"""Declarations, read and written: relnb.toml and the formats of other tools."""

from relnb.schema.foreign import fit_schema
from relnb.schema.reading import read_schema
from relnb.schema.writing import SCHEMA_FORMATS, write_schema

__all__ = ["SCHEMA_FORMATS", "fit_schema", "read_schema", "write_schema"]
