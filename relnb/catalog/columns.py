"""The columns of a table, with the user's choices or else defaults from the data."""

import re
from dataclasses import dataclass
from typing import Self

import polars as pl

from relnb.catalog.column_types import type_name
from relnb.catalog.definitions import Definition, Function
from relnb.catalog.loading import check_loaded
from relnb.catalog.views import Loaded
from relnb.model.declarations import Columns, spelled

_NAMES_NOT_MEASURES = {"id", "key", "code", "no", "nr", "number", "year", "month", "zip"}
_SCHEMA = {
    "name": pl.String,
    "include": pl.Boolean,
    "label": pl.String,
    "type": pl.String,
    "function": pl.String,
    "formula": pl.String,
}


@dataclass(frozen=True)
class ColumnChanges:
    """How a table's sources differ from what was loaded and chosen."""

    added: Columns
    removed: Columns

    @classmethod
    def between(cls, definition: Definition, loaded: Loaded | None, columns: Columns) -> Self:
        earlier = loaded.manifest.source_columns if loaded else ()
        known = dict.fromkeys([*earlier, *definition.choices, *definition.key])
        now = {*columns, *definition.formulas}
        return cls(
            added=tuple(name for name in columns if not spelled(name, known)),
            removed=tuple(name for name in known if not spelled(name, now)),
        )


def columns_frame(definition: Definition, loaded: Loaded) -> pl.DataFrame:
    view = check_loaded(definition, loaded)
    key = definition.key or loaded.manifest.source_key
    rows = []
    for name in dict.fromkeys([*loaded.manifest.source_columns, *view.columns]):
        choice = definition.choice(name)
        dtype = view.columns[name].dtype if name in view.columns else choice.type
        default = "key" if spelled(name, key) else _function(definition, name, dtype)
        formula = definition.formulas.get(spelled(name, definition.formulas) or "")
        shown_type = None if dtype is None else type_name(dtype)
        rows.append(
            (
                name,
                choice.include,
                choice.label or name,
                shown_type,
                choice.function or default,
                formula,
            )
        )
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def is_named_as_id(name: str) -> bool:
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)
    return bool(words) and words[-1].lower() in _NAMES_NOT_MEASURES


def _function(definition: Definition, name: str, dtype: pl.DataType | None) -> Function:
    if dtype is None or not dtype.is_numeric():
        return "dimension"
    is_id = definition.is_compared(name) or is_named_as_id(name)
    return "dimension" if is_id and dtype.is_integer() else "measure"
