"""Candidates from names alone. They cost no read, so they serve metered platforms too."""

from collections.abc import Iterator, Mapping, Sequence

from relnb.discover.evidence import Evidence, Proposal, because, new_candidates
from relnb.discover.hints import Hint, KeyIndex, Match, Names, Place, own_columns, taking_part
from relnb.model.declarations import Columns, ColumnType, Relation, Table

_UNSEEN = Evidence(-1)
"""No value backs the name, and a false candidate costs calls."""
_NEVER_REFER: tuple[ColumnType, ...] = ("boolean", "date", "other")


def candidates_from_names(
    tables: Mapping[str, Table], declared: Sequence[Relation]
) -> list[Relation]:
    """Propose the relations that names suggest and `declared` lacks, the likeliest first."""
    return new_candidates(_ByName(taking_part(tables)).proposals(), declared, "names")


class _ByName:
    def __init__(self, tables: Mapping[str, Table]) -> None:
        self._tables = tables
        self._names = Names(tables)
        self._keys = {name: self._key(table) for name, table in tables.items()}
        self._index = KeyIndex(self._names, self._anchors())

    def proposals(self) -> Iterator[Proposal]:
        for name, table in self._tables.items():
            for column in own_columns(table):
                if table.types.get(column) not in _NEVER_REFER:
                    yield from self._best(Place(name, column))

    def _key(self, table: Table) -> Columns:
        """The declared key, or else the first column that is named as the table's own id."""
        columns = own_columns(table)
        if table.key:
            return table.key if set(table.key) <= set(columns) else ()
        for position, column in enumerate(columns):
            if self._names.is_own_id(Place(table.name, column), position):
                return (column,)
        return ()

    def _anchors(self) -> Iterator[Place]:
        """Single keys, and of each composite key the part that is named for its table."""
        for table in sorted(self._keys, key=len):
            parts = [Place(table, column) for column in self._keys[table]]
            yield from parts if len(parts) == 1 else [*filter(self._names.owns, parts)][-1:]

    def _best(self, place: Place) -> Iterator[Proposal]:
        options = [
            proposal
            for key, hint in self._index.hints(place).items()
            if self._may_refer(place, key, hint) and (proposal := self._proposal(place, key, hint))
        ]
        options.sort(key=lambda p: (-p.evidence.points, len(p.ref_table), p.ref_table))
        for best in options[:1]:
            # `ItemsBulk` is no rival of `Items`.
            rivals = [
                other.ref_table
                for other in options
                if other.evidence.points == best.evidence.points
                and best.ref_table.casefold() not in other.ref_table.casefold()
            ]
            yield best.overruled(f"{rivals[0]} fits the name as well") if rivals else best

    def _may_refer(self, place: Place, key: Place, hint: Hint) -> bool:
        is_own = self._names.owns(place)
        if key.table == place.table:
            return hint.has_role and not is_own and place.column not in self._keys[key.table]
        if self._keys[place.table] == (place.column,):
            return not is_own and self._names.owns(key) and hint.match in (Match.TABLE, Match.KEY)
        return not is_own

    def _proposal(self, place: Place, key: Place, hint: Hint) -> Proposal | None:
        table, parent = self._tables[place.table], self._tables[key.table]
        ref_columns, columns = self._keys[key.table], []
        for part in ref_columns:
            is_anchor = part == key.column
            column = place.column if is_anchor else self._namesake(table, Place(key.table, part))
            if not column or column in columns:
                return None
            if not _are_comparable(table.types.get(column), parent.types.get(part)):
                return None
            columns.append(column)
        evidence = hint.evidence + _UNSEEN + self._from_types(place, key, hint)
        return Proposal(place.table, tuple(columns), key.table, ref_columns, evidence)

    def _from_types(self, place: Place, key: Place, hint: Hint) -> Evidence:
        types = {self._tables[each.table].types.get(each.column) for each in (place, key)}
        if types == {"guid"}:
            return because(1 if self._names[place].marker else 2, "both hold GUIDs")
        if types == {"integer"}:
            return because(1 if hint.has_role else 0.5, "both hold whole numbers")
        return Evidence()

    def _namesake(self, table: Table, part: Place) -> str | None:
        text, names = self._names[part].text, self._names.columns[table.name]
        return next((column for column, name in names.items() if name.text == text), None)


def _are_comparable(own: ColumnType | None, referenced: ColumnType | None) -> bool:
    types = {own, referenced}
    return None in types or len(types) == 1 or types == {"integer", "number"}
