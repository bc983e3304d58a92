"""Leaves out the candidates that only repeat what a wider relation says."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from relnb.discover.evidence import Proposal
from relnb.discover.hints import Place
from relnb.discover.survey import Survey


def without_implied(survey: Survey, proposals: Iterable[Proposal]) -> Iterator[Proposal]:
    """Overrule each candidate whose columns only serve a composite relation."""
    proposals = list(proposals)
    composites: dict[str, list[Proposal]] = defaultdict(list)
    for proposal in proposals:
        if len(proposal.columns) > 1 and proposal.evidence.is_enough:
            composites[proposal.table].append(proposal)
    for proposal in proposals:
        wider = (other for other in composites[proposal.table] if _implies(survey, other, proposal))
        if proposal.evidence.is_enough and (cause := next(wider, None)):
            reason = f"it follows from the relation to {cause.ref_table}"
            proposal = replace(proposal, evidence=proposal.evidence.overruled(reason))
        yield proposal


def _implies(survey: Survey, wider: Proposal, narrower: Proposal) -> bool:
    """`country` beside `city` only says which city is meant. Each id of a pair refers by itself."""
    if not set(narrower.columns) < set(wider.columns):
        return False
    parent = survey.profiles[wider.ref_table]
    anchor = Place(wider.ref_table, parent.anchor or "")
    if narrower.ref_table == wider.ref_table:
        return True
    own = wider.columns[wider.ref_columns.index(anchor.column)]
    if not survey.names.owns(anchor):
        return False
    if own in narrower.columns:
        return True
    samples = survey.profiles[wider.table].samples
    filled = min(samples[column].filled for column in wider.columns)
    only_qualifies = survey.names[anchor].is_generic and not survey.names[
        Place(wider.table, own)
    ].forms.isdisjoint(survey.names.aliases(wider.ref_table))
    return only_qualifies and filled >= 0.99 * min(samples[c].filled for c in narrower.columns)
