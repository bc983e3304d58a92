"""Relations of several columns. One column finds the key's anchor; the others are fitted to it."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice, product

import numpy as np

from relnb.discover.evidence import Evidence, Proposal, because
from relnb.discover.hints import Place
from relnb.discover.overlap import Overlap, overlap
from relnb.discover.sketch import combined
from relnb.discover.survey import Survey
from relnb.discover.weighing import Pairing
from relnb.model.declarations import Columns, Target

_MAX_FITS = 12
_MAX_PARENTS = 4
_MAX_SHARERS = 4
"""A part of more keys than this, such as a year, is at home in none of their tables."""


def composite_proposals(
    survey: Survey, pairings: dict[Place, list[Pairing]], parents: dict[Place, Pairing]
) -> Iterator[Proposal]:
    """The best composite relation of each column that is paired with an anchor."""
    key_parts = Counter(
        survey.names[Place(name, part)].text
        for name, profile in survey.profiles.items()
        if profile.anchor
        for part in profile.table.key
    )
    for options in pairings.values():
        anchors = [
            pairing
            for pairing in options
            if survey.is_anchor(pairing.key)
            and pairing.evidence.is_enough
            and _may_be_referred_to(survey, pairing.key, parents, key_parts)
        ]
        fitted = [p for a in anchors[:_MAX_PARENTS] if (p := _fit(survey, a, parents))]
        if fitted:
            yield max(fitted, key=lambda proposal: proposal.evidence.points)


def _may_be_referred_to(
    survey: Survey, anchor: Place, parents: dict[Place, Pairing], key_parts: Counter[str]
) -> bool:
    """A table whose rows have a name of their own, or one that links two others."""
    key = survey.profiles[anchor.table].table.key
    if anchor not in parents:
        name = survey.names[anchor]
        is_dimension = key_parts[name.text] > _MAX_SHARERS
        return survey.names.owns(anchor) or (bool(name.marker) and not is_dimension)
    own_parts = [
        Place(anchor.table, part) for part in key if Place(anchor.table, part) not in parents
    ]
    return len(key) == 2 and all(survey.names[part].marker for part in own_parts)


def _fit(survey: Survey, anchor: Pairing, parents: dict[Place, Pairing]) -> Proposal | None:
    table, parent = anchor.place.table, anchor.key.table
    key = survey.profiles[parent].table.key
    choices = [
        [anchor.place.column]
        if part == anchor.key.column
        else _partners(survey, table, Place(parent, part), parents)
        for part in key
    ]
    fits = {
        columns: _overlap(survey, table, columns, parent)
        for columns in islice(product(*choices), _MAX_FITS)
        if len(set(columns)) == len(key)
    }
    if not fits:
        return None
    columns = max(fits, key=lambda columns: fits[columns].share)
    found = fits[columns]
    if found.share < 0.5:
        return None
    evidence = anchor.hint.evidence if anchor.hint else Evidence()
    evidence = Evidence(anchor.evidence.points, evidence.reasons) + found.evidence(
        str(Target(parent, key))
    )
    if not survey.names.owns(anchor.key):
        if found.share < 0.98:
            evidence = evidence.overruled("two tables of details overlap like this")
        elif anchor.key in parents and _is_sibling(survey, table, columns, parent):
            evidence = evidence.overruled(
                f"{table} and {parent} describe the same pairs side by side"
            )
    return Proposal(table, columns, parent, key, evidence)


def _is_sibling(survey: Survey, table: str, columns: Columns, parent: str) -> bool:
    profile = survey.profiles[table]
    return set(columns) >= set(profile.table.key) > set() or profile.rows < 20


def _partners(survey: Survey, table: str, part: Place, parents: dict[Place, Pairing]) -> list[str]:
    """The columns that may stand for a part of a key: by name, by parent, or by shared text."""
    name, sample = survey.names[part], survey.samples[part]
    home = parents[part].key if part in parents else None
    is_text = sample.look is not None and sample.look.shape == "text"
    merits = {}
    for column, other in survey.profiles[table].samples.items():
        place = Place(table, column)
        subject = survey.names[place].subject
        if name.subject and subject[-len(name.subject) :] == name.subject:
            merits[column] = 3 + (subject == name.subject)
        elif home and (place == home or (place in parents and parents[place].key == home)):
            merits[column] = 2
        elif is_text and other.filled and sample.values.holds(other.values.codes[:20]).mean() > 0.5:
            merits[column] = 1
    return sorted(merits, key=merits.__getitem__, reverse=True)[:3]


def _overlap(survey: Survey, table: str, columns: Columns, parent: str) -> Overlap:
    parts = [survey.profiles[table].some_rows[column] for column in columns]
    is_filled = np.logical_and.reduce([part.filled for part in parts])
    codes, counts = np.unique(combined(p.loose for p in parts)[is_filled], return_counts=True)
    profile = survey.profiles[parent]
    return overlap(codes, counts, profile.keys[profile.table.key].values)
