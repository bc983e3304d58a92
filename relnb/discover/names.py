"""Candidates from names alone. They cost no read, so they serve metered platforms too."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from relnb.discover.evidence import WORTH_LISTING, Evidence, Proposal, because
from relnb.discover.hints import Hint, KeyIndex, Match, Names, Place
from relnb.model.declarations import Columns, ColumnType, Origin, Relation, Table
from relnb.sources.records import PARENT, POSITION

_UNSEEN = Evidence(-1)
"""No value backs the name, and a false candidate costs calls."""
_NEVER_REFER: tuple[ColumnType, ...] = ("boolean", "date", "other")


def candidates_from_names(
    tables: Mapping[str, Table], declared: Sequence[Relation]
) -> list[Relation]:
    """Propose the relations that names suggest and `declared` lacks, the likeliest first."""
    return new_candidates(_ByName(tables).proposals(), declared, "names")


def new_candidates(
    proposals: Iterable[Proposal], declared: Sequence[Relation], origin: Origin
) -> list[Relation]:
    """The proposals for columns that no declared relation accounts for."""
    taken = {(r.table, column) for r in declared if not r.must_not_match for column in r.columns}
    fresh = [
        proposal
        for proposal in proposals
        if proposal.evidence.points >= WORTH_LISTING
        and not taken.issuperset((proposal.table, column) for column in proposal.columns)
    ]
    fresh.sort(key=lambda proposal: -proposal.evidence.points)
    relations: dict[str, Relation] = {}
    for relation in (proposal.relation(origin) for proposal in fresh):
        relations.setdefault(relation.id, relation)
    return list(relations.values())


class _ByName:
    def __init__(self, tables: Mapping[str, Table]) -> None:
        parts = {part for table in tables.values() for part in table.parts}
        self._tables = {
            name: t for name, t in tables.items() if not t.problem and name not in parts
        }
        self._names = Names(self._tables)
        self._keys = {name: self._key(table) for name, table in self._tables.items()}
        self._index = KeyIndex(self._names, self._anchors())

    def proposals(self) -> Iterator[Proposal]:
        for name, table in self._tables.items():
            for column in table.columns:
                if table.types.get(column) not in _NEVER_REFER and not _is_made_up(column):
                    yield from self._best(Place(name, column))

    def _key(self, table: Table) -> Columns:
        """The declared key, or else the first column that is named as the table's own id."""
        if table.key:
            return table.key if set(table.key) <= set(table.columns) else ()
        for position, column in enumerate(table.columns):
            if self._names.is_own_id(Place(table.name, column), position):
                return (column,)
        return ()

    def _anchors(self) -> Iterator[Place]:
        """Single keys, and of each composite key the part that is named for its table."""
        for table in sorted(self._keys, key=len):
            parts = [Place(table, c) for c in self._keys[table] if not _is_made_up(c)]
            yield from (
                parts if len(self._keys[table]) == 1 else [*filter(self._names.owns, parts)][-1:]
            )

    def _best(self, place: Place) -> Iterator[Proposal]:
        options = [
            proposal
            for key, hint in self._index.hints(place).items()
            if self._may_refer(place, key, hint) and (proposal := self._proposal(place, key, hint))
        ]
        if not options:
            return
        options.sort(
            key=lambda option: (-option.evidence.points, len(option.ref_table), option.ref_table)
        )
        best, *others = options
        if (
            others
            and others[0].evidence.points == best.evidence.points
            and not self._are_variants(best, others[0])
        ):
            best = best.overruled(f"{others[0].ref_table} fits the name as well")
        yield best

    def _are_variants(self, best: Proposal, other: Proposal) -> bool:
        return other.ref_table.casefold().startswith(best.ref_table.casefold())

    def _may_refer(self, place: Place, key: Place, hint: Hint) -> bool:
        is_own = self._names.owns(place)
        if key.table == place.table:
            return hint.has_role and not is_own and place.column not in self._keys[key.table]
        if self._keys[place.table] == (place.column,):
            return not is_own and self._names.owns(key) and hint.match in (Match.TABLE, Match.KEY)
        return hint.match is Match.TABLE or not is_own

    def _proposal(self, place: Place, key: Place, hint: Hint) -> Proposal | None:
        table, parent = self._tables[place.table], self._tables[key.table]
        columns = []
        for part in self._keys[key.table]:
            column = (
                place.column
                if part == key.column
                else self._namesake(table, Place(key.table, part))
            )
            if (
                column is None
                or column in columns
                or not _fit(table.types.get(column), parent.types.get(part))
            ):
                return None
            columns.append(column)
        evidence = hint.evidence + _UNSEEN
        if table.types.get(place.column) == parent.types.get(key.column) == "guid":
            evidence += because(1 if self._names[place].marker else 2, "both hold GUIDs")
        return Proposal(place.table, tuple(columns), key.table, self._keys[key.table], evidence)

    def _namesake(self, table: Table, part: Place) -> str | None:
        text = self._names[part].text
        return next(
            (c for c, name in self._names.columns[table.name].items() if name.text == text), None
        )


def _is_made_up(column: str) -> bool:
    """The columns that tie a list table to its parent, which have their relation already."""
    return column == POSITION or column.startswith(PARENT)


def _fit(own: ColumnType | None, referenced: ColumnType | None) -> bool:
    return (
        None in (own, referenced) or own == referenced or {own, referenced} == {"integer", "number"}
    )
