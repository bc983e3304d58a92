"""Defined tables: several sources, formulas, filters, incremental loads and staging."""

from relnb.catalog.catalog import Catalog

__all__ = ["Catalog"]
