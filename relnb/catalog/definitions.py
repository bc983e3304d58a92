"""The definitions of tables in a schema, checked for their shape."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

import polars as pl

from relnb.catalog.column_types import TYPES, Spelling, named_type
from relnb.catalog.syntax import formula_order, mentions
from relnb.errors import SchemaError, suggestion
from relnb.model.declarations import Columns, Schema, TableEntry, spelled
from relnb.schema.entries import Entries

Function = Literal["key", "dimension", "measure"]
Place = Literal["source", "catalog"]

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SPELLING = ("thousands", "decimal", "date_format")
_READING = ("encoding", "separator", "sheet", "password", "update_file", "update_sheet")
_QUERYING = ("update_query", "fetch_size", "overlap_seconds")
ORIGIN_ENTRIES = {
    "file": ("file", "connection", *_READING, *_SPELLING),
    "query": ("query", "connection", "at", *_QUERYING, *_SPELLING),
    "table": ("table", "connection", "partition", "update_file", *_QUERYING, *_SPELLING),
}


@dataclass(frozen=True, kw_only=True)
class Origin:
    """One source of a table: a file, a query, or a table of the connection."""

    file: str | None = None
    query: str | None = None
    table: str | None = None
    connection: str | None = None
    partition: str | None = None
    at: Place | None = None
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    password: str | None = field(default=None, repr=False)
    spelling: Spelling = field(default_factory=Spelling)
    fetch_size: int | None = None
    overlap_seconds: int = 0
    update_file: str | None = None
    update_sheet: str | None = None
    update_query: str | None = None

    @property
    def update(self) -> Origin | None:
        """Where the changes to this source's rows come from."""
        if self.update_query:
            return replace(self, query=self.update_query, table=None, at="source")
        if self.update_file or self.update_sheet:
            file = self.update_file or self.file
            sheet = self.update_sheet or self.sheet
            return replace(self, file=file, table=None, sheet=sheet, update_file=None)
        return None


@dataclass(frozen=True, kw_only=True)
class Choice:
    """What the user chose for one column. The rest follows from the data."""

    include: bool = True
    label: str | None = None
    type: pl.DataType | None = None
    function: Function | None = None


@dataclass(frozen=True, kw_only=True)
class Definition:
    name: str
    origins: tuple[Origin, ...]
    is_own: bool = False
    """It has sources of its own, and is not the source's table of its name."""
    is_plain: bool = True
    """The schema says no more of it than its key."""
    key: Columns = ()
    staged: bool = False
    null_values: tuple[str, ...] | None = None
    choices: dict[str, Choice] = field(default_factory=dict)
    formulas: dict[str, str] = field(default_factory=dict)
    security_filter: str | None = None
    referring: Columns = ()
    """Columns that a relation compares with another table's."""
    referenced: Columns = ()

    def choice(self, column: str) -> Choice:
        return self.choices.get(spelled(column, self.choices) or "", Choice())

    def is_compared(self, column: str) -> bool:
        return spelled(column, {*self.key, *self.referring, *self.referenced}) is not None

    def reads(self, column: str) -> bool:
        """A column that is left out is not read either, unless an expression needs it."""
        if self.choice(column).include or self.is_compared(column):
            return True
        expressions = filter(None, [*self.formulas.values(), self.security_filter])
        return any(spelled(column, mentions(sql)) for sql in expressions)

    def declared_type(self, column: str) -> pl.DataType | None:
        """The type of a source's column; a formula of the same name takes the choice instead."""
        return None if spelled(column, self.formulas) else self.choice(column).type

    @property
    def signature(self) -> str:
        """Changes whenever the loaded rows are no longer those that the sources would give."""
        origins = [
            (
                *(o.file, o.query, o.table, o.connection, o.partition),
                *(o.encoding, o.separator, o.sheet),
                *(o.spelling.thousands, o.spelling.decimal, o.spelling.date_format),
            )
            for o in self.origins
        ]
        return digest(origins, self.null_values)

    @property
    def shape(self) -> str:
        """Changes whenever a query over this table could give another answer."""
        choices = {name: (c.include, str(c.type)) for name, c in self.choices.items()}
        choices = {name: made for name, made in choices.items() if made != (True, "None")}
        return digest(self.signature, choices, self.formulas, self.security_filter)


def digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:16]


def read_definitions(schema: Schema) -> dict[str, Definition]:
    return {name: read_definition(name, schema) for name in schema.tables}


def read_definition(name: str, schema: Schema) -> Definition:
    entry = schema.tables.get(name, TableEntry())
    entries = Entries(entry.definition, f"table {name!r}")
    if "parts" in entries and entry.needs_catalog:
        raise entries.error("give each of the 'parts' as a source, such as { table = \"…\" }.")
    if "sources" in entries:
        entries.require("sources")
    origins = [*map(_origin, entries.sections("sources"))]
    origins += [Origin(table=part) for part in entries.texts("parts")]
    columns, formulas = entries.section("columns"), entries.section("formulas")
    choices = {column: _choice(columns.section(column)) for column in _names(columns)}
    referring, referenced = _in_relations(name, schema)
    definition = Definition(
        name=name,
        origins=tuple(origins) or (Origin(table=name),),
        is_own=bool(origins),
        is_plain=not entry.needs_catalog,
        key=_key(entries, entry.key, choices),
        staged=bool(entries.optional("staged", bool)),
        null_values=entry.null_values,
        choices=choices,
        formulas={column: formulas.text(column) for column in _names(formulas)},
        security_filter=entries.text("security_filter") if "security_filter" in entries else None,
        referring=referring,
        referenced=referenced,
    )
    try:
        formula_order(definition.formulas)
        if definition.security_filter:
            mentions(definition.security_filter)
    except SchemaError as error:
        raise entries.error(str(error)) from None
    for column, choice in choices.items():
        if not choice.include and definition.is_compared(column):
            raise entries.error(f"{column!r} is left out, but the key or a relation needs it.")
    return definition


def _names(entries: Entries) -> Iterable[str]:
    if not all(isinstance(name, str) and name for name in entries.given):
        raise entries.error("each column needs a name, as text.")
    return entries.given


def _origin(entries: Entries) -> Origin:
    entries.allow_only({name: None for known in ORIGIN_ENTRIES.values() for name in known})
    kinds = [kind for kind in ORIGIN_ENTRIES if kind in entries]
    if len(kinds) != 1:
        raise entries.error("give exactly one of 'file', 'query' and 'table'.")
    given = [name for name in entries.given if name in entries]
    for name in given:
        if name not in ORIGIN_ENTRIES[kinds[0]]:
            raise entries.error(f"{name!r} does not go with {kinds[0]!r}.")
    others = ("at", "fetch_size", "overlap_seconds", *_SPELLING)
    texts = {name: entries.text(name) for name in given if name not in others}
    origin = Origin(
        **texts,
        at=_one_of(entries, "at", get_args(Place)),
        spelling=_spelling(entries),
        fetch_size=entries.optional("fetch_size", int),
        overlap_seconds=entries.optional("overlap_seconds", int) or 0,
    )
    if origin.fetch_size is not None and origin.fetch_size < 1:
        raise entries.error("'fetch_size' must be 1 or more.")
    if not 0 <= origin.overlap_seconds < 10**9:
        raise entries.error("'overlap_seconds' must be 0 or more.")
    if origin.update_query and (origin.update_file or origin.at == "catalog"):
        raise entries.error("an 'update_query' runs at the source, and needs no 'update_file'.")
    if origin.sheet and not is_workbook(origin.file):
        raise entries.error("only a workbook has a 'sheet'.")
    if origin.update_sheet and not is_workbook(origin.update_file or origin.file):
        raise entries.error("only a workbook has an 'update_sheet'.")
    if is_workbook(origin.file) and (origin.spelling.thousands or origin.spelling.decimal):
        raise entries.error("a workbook stores numbers as such; remove 'thousands' and 'decimal'.")
    return origin


def is_workbook(file: str | None) -> bool:
    return (file or "").lower().endswith(WORKBOOKS)


def _spelling(entries: Entries) -> Spelling:
    thousands, decimal, date_format = (entries.optional(name, str) or None for name in _SPELLING)
    if thousands and not re.fullmatch(r"[.,'’_\s]", thousands):
        raise entries.error("'thousands' must be a point, a comma, an apostrophe or a space.")
    if decimal not in (None, ".", ",") or (decimal and decimal == thousands):
        raise entries.error("'decimal' must be a point or a comma, and differ from 'thousands'.")
    if date_format and not re.search("%[-_0]?[YyFDs+G]", date_format):
        raise entries.error(
            "'date_format' takes strftime's codes and needs a year, as in \"%d-%m-%Y\"."
        )
    return Spelling(thousands=thousands, decimal=decimal, date_format=date_format)


def _choice(entries: Entries) -> Choice:
    entries.allow_only(("include", "label", "type", "function"))
    name = entries.optional("type", str)
    dtype = None if name is None else named_type(name)
    if name is not None and dtype is None:
        raise entries.error(
            f"the type {name!r} is unknown.{suggestion(name, TYPES)} "
            f"The types are: {', '.join(TYPES)} and decimal(18,2)."
        )
    return Choice(
        include=entries.optional("include", bool) is not False,
        label=entries.optional("label", str),
        type=dtype,
        function=_one_of(entries, "function", get_args(Function)),
    )


def _one_of[T: str](entries: Entries, name: str, options: tuple[T, ...]) -> T | None:
    given = entries.optional(name, str)
    for option in options:
        if given and given.lower() == option:
            return option
    if given is not None:
        raise entries.error(f"{name!r} cannot be {given!r}. It is one of: {', '.join(options)}.")
    return None


def _key(entries: Entries, key: Columns, choices: dict[str, Choice]) -> Columns:
    marked = tuple(column for column, choice in choices.items() if choice.function == "key")
    for column, choice in choices.items():
        in_key = spelled(column, key) is not None
        if key and choice.function and in_key != (choice.function == "key"):
            raise entries.error(
                f"{column!r} has the function {choice.function!r}, but the 'key' is "
                f"({', '.join(key)}). Change one of the two."
            )
    return key or marked


def _in_relations(table: str, schema: Schema) -> tuple[Columns, Columns]:
    def is_this(name: str) -> bool:
        return (spelled(name, schema.tables) or name) == table

    referring: list[str] = []
    referenced: list[str] = []
    for relation in schema.relations:
        if is_this(relation.table):
            referring += [*relation.columns, *relation.carried]
        if is_this(relation.ref_table):
            referring += relation.carried.values()
        referenced += (c for t in relation.targets if is_this(t.table) for c in t.columns)
    return tuple(referring), tuple(referenced)
