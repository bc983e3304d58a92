"""Evidence is counted in points, which add up as log-odds do, and ends as a candidate's score."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from relnb.model.declarations import Columns, Origin, Relation

ENOUGH = 3.0
"""The points at which a candidate is as likely true as false: the score `STRONG`."""
WORTH_LISTING = 1.0


@dataclass(frozen=True)
class Evidence:
    """Points for or against a candidate, with the reasons. These never quote a value."""

    points: float = 0.0
    reasons: tuple[str, ...] = ()

    def __add__(self, other: Evidence) -> Evidence:
        return Evidence(self.points + other.points, self.reasons + other.reasons)

    @property
    def is_enough(self) -> bool:
        return self.points >= ENOUGH

    def overruled(self, reason: str) -> Evidence:
        """The same evidence, too weak for the report."""
        return Evidence(min(self.points, ENOUGH - 1), (*self.reasons, reason))


def because(points: float, reason: str) -> Evidence:
    return Evidence(points, (reason,))


@dataclass(frozen=True)
class Proposal:
    """A candidate while it is being weighed."""

    table: str
    columns: Columns
    ref_table: str
    ref_columns: Columns
    evidence: Evidence
    unique: bool = True

    def overruled(self, reason: str) -> Proposal:
        return replace(self, evidence=self.evidence.overruled(reason))

    def relation(self, origin: Origin) -> Relation:
        likelihood = 1 / (1 + math.exp((ENOUGH - self.evidence.points) / 1.5))
        return Relation(
            table=self.table,
            columns=self.columns,
            ref_table=self.ref_table,
            ref_columns=self.ref_columns,
            kind="candidate",
            origin=origin,
            unique=self.unique,
            score=min(math.floor(100 * likelihood) / 100, 0.99),
            reasons=self.evidence.reasons,
        )


def new_candidates(
    proposals: Iterable[Proposal], declared: Sequence[Relation], origin: Origin
) -> list[Relation]:
    """The proposals for columns that no declared relation accounts for, the likeliest first."""
    taken = {(r.table, column) for r in declared if not r.must_not_match for column in r.columns}
    fresh = [
        proposal
        for proposal in proposals
        if proposal.evidence.points >= WORTH_LISTING
        and not taken.issuperset((proposal.table, column) for column in proposal.columns)
    ]
    relations: dict[str, Relation] = {}
    for proposal in sorted(fresh, key=lambda proposal: -proposal.evidence.points):
        relation = proposal.relation(origin)
        relations.setdefault(relation.id, relation)
    return list(relations.values())
