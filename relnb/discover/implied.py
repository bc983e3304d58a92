"""Leaves out the candidates that only repeat what a wider relation says."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from relnb.discover.evidence import Proposal
from relnb.discover.hints import Place
from relnb.discover.survey import Survey


def without_implied(survey: Survey, proposals: Sequence[Proposal]) -> Iterator[Proposal]:
    """Overrule each candidate whose columns only serve a composite relation."""
    composites: dict[str, list[Proposal]] = defaultdict(list)
    for proposal in proposals:
        if len(proposal.columns) > 1 and proposal.evidence.is_enough:
            composites[proposal.table].append(proposal)
    for proposal in proposals:
        causes = (
            wider for wider in composites[proposal.table] if _implies(survey, wider, proposal)
        )
        if proposal.evidence.is_enough and (cause := next(causes, None)):
            yield proposal.overruled(f"it follows from the relation to {cause.ref_table}")
        else:
            yield proposal


def _implies(survey: Survey, wider: Proposal, narrower: Proposal) -> bool:
    """`country` beside `city` only says which city is meant. Each id of a pair refers by itself."""
    if not set(narrower.columns) < set(wider.columns):
        return False
    if narrower.ref_table == wider.ref_table:
        return True
    names, samples = survey.names, survey.profiles[wider.table].samples
    anchor = Place(wider.ref_table, survey.profiles[wider.ref_table].anchor or "")
    own = Place(wider.table, wider.columns[wider.ref_columns.index(anchor.column)])
    if own.column in narrower.columns:
        return survey.owns(anchor)
    wide, narrow = (min(samples[c].filled for c in each.columns) for each in (wider, narrower))
    is_named = not names[own].forms.isdisjoint(names.aliases(wider.ref_table))
    only_qualifies = names[anchor].is_generic and (is_named or len(narrower.columns) > 1)
    return only_qualifies and wide >= 0.99 * narrow
