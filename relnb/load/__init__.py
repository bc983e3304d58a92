"""The relational load: write a table into a database, all or nothing."""

from relnb.load.loading import LoadResult, load_table

__all__ = ["LoadResult", "load_table"]
