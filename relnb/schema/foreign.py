"""What another tool declares, and how its names map onto the tables of a source."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from relnb.model.declarations import Columns, Relation, Schema, Table, TableEntry, Target


@dataclass(frozen=True, kw_only=True)
class ForeignSchema(Schema):
    """A schema in another tool's names, which may differ in letter case and qualification."""

    aliases: dict[str, str] = field(default_factory=dict)
    """A table's other name, such as the stem of its file, which is tried first."""


@dataclass
class Collected:
    """The keys and relations of a document, as a reader comes across them."""

    tables: dict[str, TableEntry] = field(default_factory=dict)
    relations: list[Relation] = field(default_factory=list)
    aliases: dict[str, str] = field(default_factory=dict)
    untested: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def key_of(self, table: str) -> Columns:
        return self.tables[table].key if table in self.tables else ()

    def add_key(self, table: str, key: Columns) -> None:
        """The first key of a table is its primary key."""
        if not self.key_of(table):
            self.tables[table] = replace(self.tables.get(table, TableEntry()), key=key)
        elif set(self.key_of(table)) != set(key):
            self.leave_out("a second key", Target(table, key))

    def leave_out(self, what: str, where: object) -> None:
        self.untested[what].append(str(where))

    def drop_table(self, table: str, what: str) -> None:
        """Leave out its key and its relations, where it has any."""
        kept = [relation for relation in self.relations if table not in relation.tables]
        if self.tables.pop(table, None) or len(kept) < len(self.relations):
            self.leave_out(what, table)
        self.relations = kept

    def schema(self) -> ForeignSchema:
        # Where two declarations say the same, the one that fails sooner stands.
        by_strictness = sorted(self.relations, key=lambda r: (r.unique, r.tolerance is None))
        strictest = {relation.id: relation for relation in by_strictness}
        return ForeignSchema(
            tables=self.tables,
            relations=tuple(
                map(strictest.__getitem__, dict.fromkeys(r.id for r in self.relations))
            ),
            aliases=self.aliases,
            notes=tuple(
                f"Declared but not tested, {what}: {_some(places)}."
                for what, places in self.untested.items()
            ),
        )


def between(own: Target, target: Target, *, unique: bool = True) -> Relation:
    return Relation(
        table=own.table,
        columns=own.columns,
        ref_table=target.table,
        ref_columns=target.columns,
        unique=unique,
    )


def fit_schema(schema: Schema, tables: Mapping[str, Table]) -> Schema:
    """Spell another tool's names as the source does, wherever only one reading is possible.

    `dbo.ORDERS` finds `orders`. Names without a match stay, and so does relnb's own schema.
    """
    if not isinstance(schema, ForeignSchema):
        return schema
    names = _table_names(schema, tables)
    spellings = {name: _by_folded(tables[name].columns) for name in names.values()}

    def fit(table: str, columns: Columns) -> Target:
        if table not in names:
            return Target(table, columns)
        known = spellings[names[table]]
        return Target(names[table], tuple(_only(known.get(c.casefold(), [])) or c for c in columns))

    def fit_relation(relation: Relation) -> Relation:
        own = fit(relation.table, relation.columns)
        ref = fit(relation.ref_table, relation.ref_columns)
        return replace(
            relation,
            table=own.table,
            columns=own.columns,
            ref_table=ref.table,
            ref_columns=ref.columns,
        )

    entries = {
        names.get(name, name): replace(entry, key=fit(name, entry.key).columns)
        for name, entry in schema.tables.items()
        if entry.key or name in names
    }
    relations = tuple(map(fit_relation, schema.relations))
    return Schema(tables=entries, relations=relations, notes=schema.notes, path=schema.path)


def _table_names(schema: ForeignSchema, tables: Mapping[str, Table]) -> dict[str, str]:
    whole = _by_folded(tables)
    by_ending: dict[str, list[str]] = defaultdict(list)
    for table in tables:
        for ending in _endings(table)[1:]:
            by_ending[ending].append(table)

    def match(name: str) -> str | None:
        if name in tables:
            return name
        readings = [whole.get(ending) for ending in _endings(name)]
        return _only(next(filter(None, [*readings, by_ending.get(name.casefold())]), []))

    declared = dict.fromkeys([*schema.tables, *(t for r in schema.relations for t in r.tables)])
    matches = {name: match(schema.aliases.get(name, name)) or match(name) for name in declared}
    # raw.orders and clean.orders are two tables, so they cannot both be the source's `orders`.
    claims = Counter(matches.values())
    return {
        name: table
        for name, table in matches.items()
        if table is not None and (claims[table] == 1 or name == table)
    }


def _endings(name: str) -> list[str]:
    """`db.sales.orders`, `sales.orders`, `orders`."""
    parts = name.casefold().split(".")
    return [".".join(parts[start:]) for start in range(len(parts))]


def _by_folded(names: Iterable[str]) -> dict[str, list[str]]:
    spellings = defaultdict(list)
    for name in names:
        spellings[name.casefold()].append(name)
    return spellings


def _only(names: list[str]) -> str | None:
    return names[0] if len(names) == 1 else None


def _some(places: list[str], most: int = 10) -> str:
    distinct = list(dict.fromkeys(places))
    rest = f" and {len(distinct) - most:,} more" if len(distinct) > most else ""
    return ", ".join(distinct[:most]) + rest
