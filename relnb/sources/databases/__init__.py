"""Databases as sources. A driver or SQL library is imported only when its database is opened."""

from relnb.sources.databases.database import Database, is_database

__all__ = ["Database", "is_database"]
