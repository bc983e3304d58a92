"""Turn the join conditions of SQL into candidate relations between an analysis's tables."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from relnb.lineage.graph import Node
from relnb.lineage.scope import Join, Side
from relnb.lineage.text import NameIndex
from relnb.model.declarations import Columns, Relation, Table

_MOST_REASONS = 3
_KEY_WORDS = ("id", "key", "code", "no", "nr", "number", "sk", "pk")


class _Column(NamedTuple):
    table: str
    name: str


class _Equality(NamedTuple):
    first: str
    second: str
    text: str


def candidates(joins: Iterable[Join], tables: Mapping[str, Table]) -> list[Relation]:
    finder = _Finder(tables)
    relations: dict[str, Relation] = {}
    for join in joins:
        for first, second, equalities in finder.between_tables(join):
            relation = _directed(tables[first], tables[second], equalities)
            if (relation.table, relation.columns) == (relation.ref_table, relation.ref_columns):
                continue
            condition = " AND ".join(equality.text for equality in equalities)
            reason = f"joined in SQL, {join.place}: {condition}"
            earlier = relations.setdefault(relation.id, relation)
            reasons = tuple(dict.fromkeys([*earlier.reasons, reason]))[:_MOST_REASONS]
            relations[relation.id] = replace(earlier, reasons=reasons)
    return list(relations.values())


class _Finder:
    """Follows columns back, for as long as their values are only copied."""

    def __init__(self, tables: Mapping[str, Table]) -> None:
        self._names = NameIndex(tables)
        self._columns = {
            name: {column.lower(): column for column in table.columns}
            for name, table in tables.items()
        }
        self._found: dict[tuple[Node, str | None], list[_Column]] = {}

    def between_tables(self, join: Join) -> Iterator[tuple[str, str, list[_Equality]]]:
        """A clause's equalities, grouped by the two table aliases that they connect."""
        groups: dict[tuple[tuple[str, object], tuple[str, object]], dict[Columns, _Equality]] = {}
        for left, right in join.pairs:
            text = f"{left.text} = {right.text}"
            for one, other in product(self._origins(left.node), self._origins(right.node)):
                if left.source is right.source and left.source is not None:
                    continue
                ends = (_alias(left, one), _alias(right, other))
                names = (one.name, other.name)
                if ends[::-1] in groups:
                    ends, names = (ends[1], ends[0]), (other.name, one.name)
                groups.setdefault(ends, {})[names] = _Equality(*names, text)
        for ((first, _), (second, _)), group in groups.items():
            equalities = list(group.values())
            firsts, seconds = {e.first for e in equalities}, {e.second for e in equalities}
            if len(firsts) == len(seconds) == len(equalities):
                yield first, second, equalities
            else:  # One column against several, as through a UNION, is no composite key.
                yield from ((first, second, [equality]) for equality in equalities)

    def _origins(self, start: Node, unknown: str | None = None) -> list[_Column]:
        """`unknown` names the column where `start` stands for all of a table's unknown ones."""
        if (start, unknown) in self._found:
            return self._found[start, unknown]
        found: dict[_Column, None] = {}
        self._found[start, unknown] = []
        waiting, seen = [start], {start}
        while waiting:
            node = waiting.pop()
            name = node.column or unknown
            table = self._names.find(node.dataset.name) if node.dataset.role == "table" else None
            if node is not start and (node, unknown) in self._found:
                found |= dict.fromkeys(self._found[node, unknown])
            elif node.dataset.role == "ambiguous":
                # The analysis knows the columns, which may settle what the SQL alone does not.
                choices = [own for use, _ in node.inputs if (own := self._origins(use.node, name))]
                found |= dict.fromkeys(choices[0] if len(choices) == 1 else ())
            elif table and (column := self._columns[table].get(name or "")):
                found[_Column(table, column)] = None
            else:
                copied = [use.node for use, _ in node.inputs if use.copies and use.node not in seen]
                seen.update(copied)
                waiting += copied
        self._found[start, unknown] = list(found)
        return list(found)


def _alias(side: Side, column: _Column) -> tuple[str, object]:
    """Tells two uses of one table apart, as a join to it under two aliases needs."""
    source = side.source
    is_plain = source is None or source.alias == (source.table or "").rpartition(".")[2]
    return column.table, None if is_plain else source


def _directed(first: Table, second: Table, equalities: list[_Equality]) -> Relation:
    """Point at the side that is more of a key; in doubt, at the table that was joined on."""
    pairs = [(equality.first, equality.second) for equality in equalities]
    if _keyness(first, {own for own, _ in pairs}) > _keyness(second, {own for _, own in pairs}):
        first, second, pairs = second, first, [(other, own) for own, other in pairs]
    order = [*second.key, *second.columns]
    pairs.sort(key=lambda pair: order.index(pair[1]))
    return Relation(
        table=first.name,
        columns=tuple(own for own, _ in pairs),
        ref_table=second.name,
        ref_columns=tuple(other for _, other in pairs),
        kind="candidate",
        origin="sql",
        score=1.0,
    )


def _keyness(table: Table, columns: set[str]) -> tuple[bool, ...]:
    """From the strongest sign to the weakest."""
    keys = [set(key) for key in (table.key, *table.unique_columns) if key]
    return (
        set(table.key) == columns and table.key_origin != "found",
        any(key <= columns for key in keys),
        any(_is_named_for(table.name, column) for column in columns),
        not keys,
        set(table.columns[: len(columns)]) == columns,
    )


def _is_named_for(table: str, column: str) -> bool:
    """`id`, or `customer_id` in `dim_customers`."""
    words = re.split(r"[\W_]+", table.rpartition(".")[2].lower())
    name = re.sub(r"[\W_]+", "", column.lower())
    stems = {name.removesuffix(word) for word in _KEY_WORDS if name.endswith(word)}
    endings = ["".join(words[start:]) for start in range(len(words))]
    return any(
        not stem or ending in (stem, f"{stem}s", f"{stem}es", f"{stem[:-1]}ies")
        for stem in stems
        for ending in endings
    )
