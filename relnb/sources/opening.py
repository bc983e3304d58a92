"""Turn whatever a user calls a source into a connection. Each kind is imported on first use."""

import os
from collections.abc import Mapping
from typing import Any

from relnb.errors import SourceError
from relnb.model.declarations import Schema
from relnb.sources.combined import Combined
from relnb.sources.connection import Connection
from relnb.sources.frames import Frames, is_frame
lazy from relnb.sources.databases import Database, is_database
lazy from relnb.sources.files import Files
lazy from relnb.sources.spark import Spark
lazy from relnb.sources.web import open_web


def open_source(source: Any, schema: Schema) -> Connection:
    if isinstance(source, Connection):
        source.use_schema(schema)
        return source
    if isinstance(source, Mapping):
        return _open_mapping(source)
    if isinstance(source, str) and source.lower().startswith(("http://", "https://")):
        return open_web(source, schema)
    if is_database(source):
        return Database(source)
    if isinstance(source, str | os.PathLike):
        return Files(source, schema)
    if _is_spark(source):
        return Spark(source)
    hint = ' Give a frame a name: {"orders": frame}.' if is_frame(source) else ""
    raise SourceError(
        f"A {type(source).__name__} is no source. Give a folder, a file, a dict of frames, "
        f"a database URL, a web address or a connection.{hint}"
    )


def _open_mapping(members: Mapping[str, Any]) -> Connection:
    frames = {name: member for name, member in members.items() if is_frame(member)}
    if len(frames) == len(members):
        return Frames(frames)
    sources = {
        alias: open_source(member, Schema())
        for alias, member in members.items()
        if alias not in frames
    }
    return Combined(sources | ({"": Frames(frames)} if frames else {}))


def _is_spark(value: object) -> bool:
    """Tell by the class's module, so that Spark is not imported to ask."""
    return any(cls.__module__.startswith("pyspark.") for cls in type(value).__mro__)
