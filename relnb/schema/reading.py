"""Open a schema in any supported format. A format's libraries load only when it is met."""

import json
import os
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from relnb.errors import SchemaError
from relnb.model.declarations import Schema
from relnb.schema.native import read_native


def read_schema(schema: str | os.PathLike[str] | Mapping[str, Any] | Schema) -> Schema:
    """Read declarations from a file or a dict. Only their shape is checked, not the source."""
    if isinstance(schema, Schema):
        return schema
    if isinstance(schema, Mapping):
        return read_native(schema)
    path = Path(schema)
    try:
        data = path.read_bytes()
        return replace(
            read_native(tomllib.loads(data.decode(json.detect_encoding(data)))), path=path
        )
    except (OSError, ValueError, SchemaError) as error:
        raise SchemaError(f"{path}: {error}") from None
