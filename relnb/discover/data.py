"""Keys and candidates from the data. The reader then tests the strong ones on every value."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from relnb.discover.composites import Composites
from relnb.discover.evidence import new_candidates
from relnb.discover.head import Read
from relnb.discover.headless import headless_tables
from relnb.discover.hints import Names, taking_part
from relnb.discover.implied import without_implied
from relnb.discover.parents import Parents
from relnb.discover.profile import Profile, profile_table
from relnb.discover.survey import Survey
from relnb.discover.unions import belong_together, possible_unions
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

    `read(table, columns)` yields a table's pages. One that raises `TableError` gets that as its
    problem, unless something is declared of it: the reader then says if those columns fail too.
    """
    survey, problems = _survey(taking_part(tables), declared, read)
    failed = {
        name: replace(tables[name], problem=problems[name])
        for name in problems.keys() - _named(declared)
        if not tables[name].key
    }
    pairings = pair_columns(survey)
    parents = Parents(survey, pairings)
    if headless := headless_tables(survey, parents.chosen.values()) & tables.keys() - _named(
        declared
    ):
        refused = {name: _without_header(tables[name]) for name in headless}
        return discover_from_data({**tables, **refused}, declared, read)
    proposals = [*parents.proposals(), *Composites(survey, parents.chosen).proposals(pairings)]
    return Discovery(
        {**tables, **failed, **{name: each.table for name, each in survey.profiles.items()}},
        new_candidates(without_implied(survey, proposals), declared, "data"),
    )


def _named(relations: Sequence[Relation]) -> set[str]:
    return {table for relation in relations for table in relation.tables}


def _without_header(table: Table) -> Table:
    problem = f"{table.name} starts with values. Put a row of column names above them."
    return replace(table, columns=(), types={}, problem=problem)


def _survey(
    tables: dict[str, Table], declared: Sequence[Relation], read: Read
) -> tuple[Survey, dict[str, str]]:
    """The tables that can be read, and why each other one cannot."""
    unions = {union.name: union for union in possible_unions(tables, _named(declared))}
    names = Names(tables | unions)

    def read_parts(name: str, columns: Columns) -> Iterator[Page]:
        for part in unions[name].parts:
            yield from read(part, columns)

    profiles: dict[str, Profile] = {}
    problems: dict[str, str] = {}
    for name, table in tables.items():
        try:
            profiles[name] = profile_table(table, names, read)
        except TableError as error:
            problems[name] = str(error)
    for name, union in unions.items():
        parts = [profiles[part] for part in union.parts if part in profiles]
        if len(parts) == len(union.parts) and belong_together(union, parts, names):
            with suppress(TableError):
                profiles[name] = profile_table(union, names, read_parts)
                for part in union.parts:
                    del profiles[part]
    return Survey(profiles, names), problems
