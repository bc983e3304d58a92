"""Turn whatever a user calls a source into a connection. Each kind is imported on first use."""

import os
from collections.abc import Mapping
from typing import Any

from relnb.errors import SourceError
from relnb.model.declarations import Schema
from relnb.sources.combined import Combined
from relnb.sources.connection import Connection
from relnb.sources.databases import is_database


def open_source(source: Any, schema: Schema) -> Connection:
    if isinstance(source, Connection):
        source.use_schema(schema)
        return source
    if isinstance(source, Mapping):
        return _open_mapping(source)
    if isinstance(source, str) and source.lower().startswith(("http://", "https://")):
        from relnb.sources.web import open_web

        return open_web(source, schema)
    if is_database(source):
        from relnb.sources.databases import Database

        return Database(source)
    if isinstance(source, str | os.PathLike):
        from relnb.sources.files import Files

        return Files(source, schema)
    if _library_of(source) == "pyspark":
        from relnb.sources.spark import Spark

        return Spark(source)
    hint = ' Give a frame a name: {"orders": frame}.' if _is_frame(source) else ""
    raise SourceError(
        f"A {type(source).__name__} is no source. Give a folder, a file, a dict of frames, "
        f"a database URL, a web address or a connection.{hint}"
    )


def _open_mapping(members: Mapping[str, Any]) -> Connection:
    from relnb.sources.frames import Frames

    frames = {name: member for name, member in members.items() if _is_frame(member)}
    if len(frames) == len(members):
        return Frames(frames)
    sources = {
        alias: open_source(member, Schema())
        for alias, member in members.items()
        if alias not in frames
    }
    return Combined(sources | ({"": Frames(frames)} if frames else {}))


def _is_frame(value: object) -> bool:
    return _library_of(value) in ("pandas", "polars")


def _library_of(value: object) -> str | None:
    """Tell by the class's module, so that no heavy library is imported to ask."""
    libraries = (cls.__module__.partition(".")[0] for cls in type(value).__mro__)
    return next((name for name in libraries if name in ("pandas", "polars", "pyspark")), None)
