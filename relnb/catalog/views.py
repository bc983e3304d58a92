"""What users see of loaded rows: formulas, the chosen columns, and the security filter.

All of it is lazy, and none of it is stored, so a change needs no new read of the source.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import polars as pl

from relnb.catalog.column_types import column
from relnb.catalog.definitions import Definition
from relnb.catalog.feeds import row_words
from relnb.catalog.store import Manifest, Store
from relnb.catalog.syntax import formula_order, mentions, variables_in
from relnb.catalog.terms import Fault, Term, Terms
from relnb.errors import CatalogError, SchemaError, SettingError, suggestion
from relnb.model.declarations import Columns, spelled
from relnb.verify.examples import id_text
lazy from relnb.catalog.expressions import translate

Variables = Mapping[str, Any]
_ROW = "\0row"


@dataclass(frozen=True)
class Loaded:
    """One load of a table, whatever is loaded after it."""

    store: Store
    manifest: Manifest

    def rows(self) -> pl.LazyFrame:
        """The sources' columns, with the changes of incremental loads merged in."""
        manifest = self.manifest
        rows = self.store.scan(manifest.parts)
        if manifest.changes is None:
            return rows
        changes = self.store.scan([manifest.changes])
        return pl.concat([without(rows, changes, self.changes_key(rows.collect_schema())), changes])

    def changes_key(self, schema: Mapping[str, pl.DataType]) -> list[pl.Expr]:
        manifest = self.manifest
        key, formulas = manifest.changes_key, manifest.changes_formulas
        return key_values(
            Definition(name=manifest.table, origins=(), key=key, formulas=formulas),
            schema,
            manifest.null_values,
        )

    def row(self, index: int) -> str:
        """Say where a row came from."""
        for intakes in () if self.manifest.is_updated else self.manifest.intakes.values():
            for intake in intakes:
                if index < intake.rows:
                    return row_words(intake.label, index, has_header=intake.has_header)
                index -= intake.rows
        return f"row {index + 1}"


class View:
    """A definition, worked out for the types of the loaded columns."""

    def __init__(
        self,
        definition: Definition,
        schema: Mapping[str, pl.DataType],
        null_values: Collection[str] = (),
    ) -> None:
        self._definition, self._schema = definition, schema
        self._faults: list[tuple[str, Fault]] = []
        # NA is Namibia in a column of text, unless the schema says otherwise.
        spellings = set(null_values) - ({"NA"} if definition.null_values is None else set())
        never_empty = {*definition.key, *definition.referenced}
        self.columns: dict[str, Term] = {}
        for name, dtype in schema.items():
            values = column(name)
            if dtype == pl.String and spellings and not spelled(name, never_empty):
                values = pl.when(~values.is_in(["", *sorted(spellings)])).then(values)
            self.columns[name] = Term(values, dtype)
        names = {name: spelled(name, schema) or name for name in definition.formulas}
        self.formulas = set(names.values())
        for name in formula_order(definition.formulas):
            declared = definition.choice(name).type
            place = f"the formula {name!r}"
            self.columns[names[name]] = self._term(definition.formulas[name], place, {}, declared)
        self.columns = {name: self.columns[name] for name in (*schema, *names.values())}

    def find(self, name: str, others: Collection[str] = ()) -> str:
        if (found := spelled(name, {*self.columns, *others})) is None:
            hint = suggestion(name, self.columns)
            raise SchemaError(f"Table {self._definition.name!r} has no column {name!r}.{hint}")
        return found

    def require_names(self, left_out: Collection[str] = ()) -> None:
        """Every column that the key, a choice or the filter names must exist."""
        definition = self._definition
        filtering = mentions(definition.security_filter) if definition.security_filter else ()
        for name in (*definition.key, *definition.choices, *filtering):
            self.find(name, left_out)

    @property
    def included(self) -> Columns:
        return tuple(name for name in self.columns if self._definition.choice(name).include)

    def condition(self, sql: str, place: str, variables: Variables) -> pl.Expr:
        term = self._term(sql, place, variables)
        if term.dtype not in (pl.Boolean, pl.Null):
            raise SchemaError(
                f"In table {self._definition.name!r}, {place} must be true or false for each row."
            )
        return term.values.cast(pl.Boolean)

    def visible(self, rows: pl.LazyFrame, variables: Variables) -> pl.LazyFrame:
        if (sql := self._definition.security_filter) is None:
            return rows
        require_variables(self._definition, variables)
        return rows.filter(self.condition(sql, "the security filter", variables))

    def select(self, rows: pl.LazyFrame, names: Columns, *, spelled_out: bool) -> pl.LazyFrame:
        """With `spelled_out`, the text `NULL` stays, for the verifier to judge and report."""

        def values(name: str) -> pl.Expr:
            is_raw = spelled_out and name not in self.formulas
            return (column(name) if is_raw else self.columns[name].values).alias(name)

        # A formula without a column would be one row in a plain select.
        return rows.with_columns(map(values, names)).select(map(column, names))

    def check(self, loaded: Loaded) -> None:
        """Name the first row in which an expression so far meets a value that does not fit."""
        for place, fault in self._faults:
            rows = loaded.rows().with_row_index(_ROW).filter(fault.rows).select(_ROW).head(1)
            for index in rows.collect(engine="streaming").to_series():
                raise CatalogError(
                    f"Table {self._definition.name!r}: {loaded.row(index)}, {place}: a value does "
                    f"not fit the type {fault.type}. Mend it, or use TRY_CAST to make it empty."
                )

    def _term(
        self, sql: str, place: str, variables: Variables, declared: pl.DataType | None = None
    ) -> Term:
        terms = Terms(self._schema)
        try:
            term = translate(sql, self.columns, terms, variables)
            term = term if declared is None else terms.cast(term, declared)
        except SchemaError as error:
            raise SchemaError(f"In {place} of table {self._definition.name!r}, {error}") from None
        self._faults += [(place, fault) for fault in terms.faults]
        return term


def key_values(
    definition: Definition, schema: Mapping[str, pl.DataType], null_values: Collection[str]
) -> list[pl.Expr]:
    """The parts of the key, under names that no column has."""
    view = View(definition, schema, null_values)
    parts = (view.columns[view.find(name)].values for name in definition.key)
    return [part.alias(f"\0{place}") for place, part in enumerate(parts)]


def without(rows: pl.LazyFrame, changes: pl.LazyFrame, key: list[pl.Expr]) -> pl.LazyFrame:
    """The rows whose key is not among the changes."""
    names = [part.meta.output_name() for part in key]
    keyed = rows.with_columns(key)
    return keyed.join(changes.select(key), names, "anti", maintain_order="left").drop(names)


def require_variables(definition: Definition, variables: Variables) -> None:
    for name in variables_in(sql) if (sql := definition.security_filter) else ():
        if name not in variables:
            raise CatalogError(
                f"The security filter of {definition.name!r} needs the variable {name!r}. "
                f"Give the Catalog variables={{{name!r}: …}}, or the command --variable {name}=…"
            )


def filter_words(definition: Definition, variables: Variables) -> str | None:
    """The filter with its variables, for a verdict. A personal value is masked."""
    if (sql := definition.security_filter) is None:
        return None

    def shown(name: str) -> str:
        values = variables[name] if isinstance(variables[name], list) else [variables[name]]
        return ", ".join(
            [*(id_text(name, value) for value in values[:10]), *["…"] * (len(values) > 10)]
        )

    bound = "; ".join(
        f":{name} is {shown(name)}" for name in variables_in(sql) if name in variables
    )
    return f"{sql} ({bound})" if bound else sql


def checked_variables(variables: Variables | None) -> dict[str, Any]:
    """A variable that is None or empty text is missing, as when a shell's was not set."""
    if not isinstance(variables, Mapping | None):
        raise SettingError('Give variables as a dict, such as {"region": "EU"}.')

    def plain(name: str, value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, UUID):
            return str(value)
        if not isinstance(value, str | int | float | Decimal | date) or (
            isinstance(value, float | Decimal) and not math.isfinite(value)
        ):
            raise SettingError(
                f"The variable {name!r} must be a text, number, truth value or date, or a list."
            )
        return value

    def one_or_list(name: str, value: Any) -> Any:
        if isinstance(value, set | frozenset):
            value = sorted(value, key=repr)
        is_list = isinstance(value, list | tuple)
        return [plain(name, each) for each in value] if is_list else plain(name, value)

    return {
        str(name): one_or_list(name, value)
        for name, value in (variables or {}).items()
        if value is not None and not (isinstance(value, str) and not value)
    }
