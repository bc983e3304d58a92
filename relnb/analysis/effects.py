"""Add to each contradicted relation the columns that traced SQL derives from it."""

from collections.abc import Sequence
from dataclasses import replace

from relnb.model.declarations import Relation
from relnb.model.report import Report
lazy from relnb.lineage import Lineage


def with_effects(report: Report, lineages: Sequence[Lineage]) -> Report:
    def affected(relation: Relation) -> tuple[str, ...]:
        found = (c for sql in lineages for c in sql.affected(relation.table, relation.columns))
        return tuple(dict.fromkeys(found))

    relations = (
        replace(r, affects=affected(r)) if lineages and r.verdict == "contradicted" else r
        for r in report.relations
    )
    return replace(report, relations=tuple(relations))
