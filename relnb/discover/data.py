"""Keys and candidates from the data. The reader then tests the strong ones on every value."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from relnb.discover.composites import composite_proposals
from relnb.discover.head import Read
from relnb.discover.hints import Names
from relnb.discover.implied import without_implied
from relnb.discover.names import new_candidates
from relnb.discover.parents import Parents
from relnb.discover.profile import Profile, profile_table
from relnb.discover.unions import belong_together, possible_unions
from relnb.discover.survey import Survey
from relnb.discover.weighing import pair_columns
from relnb.errors import TableError
from relnb.model.declarations import Columns, Relation, Table
from relnb.model.page import Page


@dataclass(frozen=True)
class Discovery:
    """The tables with what was found about them, and the candidates, the likeliest first."""

    tables: dict[str, Table]
    candidates: list[Relation]


def discover_from_data(
    tables: Mapping[str, Table], declared: Sequence[Relation], read: Read
) -> Discovery:
    """Find keys, tables that come in parts, and the relations that `declared` lacks.

    `read(table, columns)` yields a table's pages. One that raises `TableError` is left as it is.
    """
    parts = {part for table in tables.values() for part in table.parts}
    readable = {
        name: table
        for name, table in tables.items()
        if table.columns and not table.problem and name not in parts
    }
    spoken_for = {table for relation in declared if relation.declared for table in relation.tables}
    unions = {union.name: union for union in possible_unions(readable, spoken_for)}
    names = Names(readable | unions)

    def read_with_parts(name: str, columns: Columns) -> Iterator[Page]:
        for part in unions[name].parts if name in unions else (name,):
            yield from read(part, columns)

    profiles: dict[str, Profile] = {}
    for name, table in readable.items():
        with suppress(TableError):
            profiles[name] = profile_table(table, names, read)
    for name, union in unions.items():
        members = [profiles[part] for part in union.parts if part in profiles]
        if len(members) == len(union.parts) and belong_together(members):
            with suppress(TableError):
                profiles[name] = profile_table(union, names, read_with_parts)
                for part in union.parts:
                    del profiles[part]

    survey = Survey(profiles, names)
    pairings = pair_columns(survey)
    parents = Parents(survey, pairings)
    proposals = [*parents.proposals(), *composite_proposals(survey, pairings, parents.chosen)]
    return Discovery(
        {**tables, **{name: profile.table for name, profile in profiles.items()}},
        new_candidates(without_implied(survey, proposals), declared, "data"),
    )
