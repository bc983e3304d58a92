"""Declarations, read and written: relnb.toml and the formats of other tools."""

from relnb.schema.reading import read_schema

__all__ = ["read_schema"]
