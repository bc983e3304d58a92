"""Read relnb's own schema: relnb.toml, or a dict in its shape."""

from collections.abc import Mapping
from typing import Any, cast, get_args

from relnb.errors import suggestion
from relnb.model.declarations import (
    Columns,
    Kind,
    Relation,
    Schema,
    TableEntry,
    Target,
    Tolerance,
)
from relnb.schema.entries import Entries

SECTIONS = ("tables", "relations", "connection")
_DEFINITION = ("staged", "sources", "columns", "formulas", "security_filter", "parts")
_TABLE = ("key", "null_values", "read_through", "endpoint", *_DEFINITION)
_REQUIRED = ("table", "columns", "ref_table", "ref_columns")
_TEXTS = ("where", "ref_where", "condition", "link", "quote")
_RELATION = (
    *_REQUIRED,
    *_TEXTS,
    *("kind", "carried", "unique", "also_in", "must_not_match", "tolerance"),
)


def read_native(document: Mapping[str, Any]) -> Schema:
    top = Entries(document, "the schema")
    top.allow_only(SECTIONS)
    if isinstance(document.get("relations"), Mapping):
        raise top.error("'relations' must be a list. In TOML, head each one with [[relations]].")
    tables = top.section("tables")
    return Schema(
        tables={
            _table_name(name, tables): _table(Entries(given, f"table {name!r}"))
            for name, given in tables.given.items()
        },
        relations=tuple(
            _relation(Entries(given, f"relation {number}"))
            for number, given in enumerate(top.sequence("relations"), 1)
        ),
        connection=dict(top.section("connection").given),
    )


def relation_entries(relation: Relation) -> dict[str, Any]:
    """A relation as the schema file gives it, without the entries that go without saying."""
    implied_kind = "textual" if relation.condition else "stated"
    also_in = [{"table": other.table, "columns": list(other.columns)} for other in relation.also_in]
    entries = {
        "table": relation.table,
        "columns": list(relation.columns),
        "ref_table": relation.ref_table,
        "ref_columns": list(relation.ref_columns),
        "kind": None if relation.kind == implied_kind else relation.kind,
        "carried": relation.carried or None,
        "unique": None if relation.unique else False,
        "also_in": also_in or None,
        "must_not_match": relation.must_not_match or None,
        **{name: getattr(relation, name) for name in _TEXTS},
        "tolerance": relation.tolerance and vars(relation.tolerance),
    }
    return {name: value for name, value in entries.items() if value is not None}


def _table_name(name: object, tables: Entries) -> str:
    if not isinstance(name, str):
        raise tables.error(f"the table name {name!r} must be text in quotes.")
    return name


def _table(entries: Entries) -> TableEntry:
    _refuse_split_name(entries)
    entries.allow_only(_TABLE)
    key = entries.columns("key")
    if len(set(key)) < len(key):
        raise entries.error("'key' names a column twice.")
    definition = {name: entries.given[name] for name in _DEFINITION if name in entries}
    if "parts" in entries:
        definition["parts"] = list(entries.columns("parts"))
    return TableEntry(
        key=key,
        null_values=entries.texts("null_values") if "null_values" in entries else None,
        read_through=entries.columns("read_through"),
        definition=definition,
        endpoint=dict(entries.section("endpoint").given),
    )


def _refuse_split_name(entries: Entries) -> None:
    """TOML reads [tables.book.Sheet] as an entry `Sheet` of the table `book`."""
    for name, value in entries.given.items():
        if name not in _TABLE and isinstance(value, Mapping) and "key" in value:
            raise entries.error(
                f"the entry {name!r} is unknown. A table name with a dot needs quotes, "
                'as in [tables."sales.orders"].'
            )


def _relation(entries: Entries) -> Relation:
    if isinstance(entries.given.get("table"), str):
        entries.place += f" (of {entries.given['table']!r})"
    entries.allow_only(_RELATION)
    entries.require(*_REQUIRED)
    columns, ref_columns = entries.columns("columns"), entries.columns("ref_columns")
    entries.pair_up(columns, ref_columns)
    carried = entries.section("carried")
    relation = Relation(
        table=entries.text("table"),
        columns=columns,
        ref_table=entries.text("ref_table"),
        ref_columns=ref_columns,
        kind=_kind(entries),
        carried={str(own): carried.text(own) for own in carried.given},
        where=entries.optional("where", str) or None,
        ref_where=entries.optional("ref_where", str) or None,
        unique=entries.optional("unique", bool) is not False,
        also_in=tuple(_target(target, columns) for target in entries.sections("also_in")),
        must_not_match=bool(entries.optional("must_not_match", bool)),
        tolerance=_tolerance(entries.section("tolerance")) if "tolerance" in entries else None,
        condition=entries.optional("condition", str) or None,
        link=entries.optional("link", str) or None,
        quote=entries.optional("quote", str) or None,
    )
    if relation.must_not_match and relation.carried:
        raise entries.error("'must_not_match' leaves no referenced row to compare 'carried' with.")
    return relation


def _kind(entries: Entries) -> Kind:
    kind = entries.optional("kind", str) or (
        "textual" if entries.given.get("condition") else "stated"
    )
    if kind not in get_args(Kind):
        raise entries.error(
            f"the kind {kind!r} is unknown.{suggestion(kind, get_args(Kind))} "
            f"The kinds are: {', '.join(get_args(Kind))}."
        )
    return cast(Kind, kind)


def _target(entries: Entries, columns: Columns) -> Target:
    entries.allow_only(("table", "columns"))
    entries.require("table", "columns")
    target = Target(entries.text("table"), entries.columns("columns"))
    entries.pair_up(columns, target.columns)
    return target


def _tolerance(entries: Entries) -> Tolerance:
    entries.allow_only(("count", "fraction", "reason"))
    if ("count" in entries) == ("fraction" in entries):
        raise entries.error("give either a 'count' or a 'fraction' of accepted exceptions.")
    count, fraction = entries.optional("count", int), entries.given.get("fraction")
    if count is not None and count < 0:
        raise entries.error("'count' must be 0 or more.")
    if fraction is not None and not (type(fraction) in (int, float) and 0 <= fraction <= 1):
        raise entries.error("'fraction' must lie between 0 and 1; 0.01 is one in a hundred.")
    return Tolerance(count=count, fraction=fraction, reason=entries.text("reason"))
