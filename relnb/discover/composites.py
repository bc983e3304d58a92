"""Relations of several columns. One column finds the key's anchor; the others are fitted to it."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice, product

import numpy as np

from relnb.discover.evidence import ENOUGH, Evidence, Proposal, because
from relnb.discover.hints import Place
from relnb.discover.overlap import Overlap, overlap
from relnb.discover.profile import Profile
from relnb.discover.sketch import combined
from relnb.discover.survey import Survey
from relnb.discover.weighing import Pairing
from relnb.model.declarations import Columns, Target

_MAX_FITS = 12
_MAX_PARENTS = 4
_MAX_SHARERS = 4
"""A part of more keys than this, such as a year, is at home in none of their tables."""
_LONGEST_LIST = 1_000
"""A number that stays below this may count the lines of one row."""


class Composites:
    """The relations to composite keys, given the parent of each single column."""

    def __init__(self, survey: Survey, parents: Mapping[Place, Pairing]) -> None:
        self._survey = survey
        self._homes = {place: pairing.key for place, pairing in parents.items()}
        self._sharers = Counter(
            survey.names[Place(name, part)].text
            for name, profile in survey.profiles.items()
            if profile.anchor
            for part in profile.table.key
        )

    def proposals(self, pairings: Mapping[Place, list[Pairing]]) -> Iterator[Proposal]:
        """The best relation of each column that is paired with an anchor."""
        for options in pairings.values():
            anchors = [p for p in options if p.evidence.is_enough and self._is_referable(p.key)]
            if fitted := [fit for anchor in anchors[:_MAX_PARENTS] if (fit := self._fit(anchor))]:
                yield max(fitted, key=lambda proposal: proposal.evidence.points)
        yield from self._to_time_series()

    def _to_time_series(self) -> Iterator[Proposal]:
        """Events refer to a table with a row for each place and time, if they name both alike."""
        profiles, names = self._survey.profiles, self._survey.names.columns
        series: dict[frozenset[str], list[str]] = defaultdict(list)
        for name, profile in profiles.items():
            key = profile.table.key
            if len(key) == 2 and key in profile.keys and _has_one_date(profile):
                series[frozenset(names[name][part].text for part in key)].append(name)
        for table, profile in profiles.items():
            own = {names[table][column].text: column for column in profile.samples}
            for texts, parents in series.items():
                if texts <= own.keys() and table not in parents and len(parents) <= _MAX_SHARERS:
                    for parent in parents:
                        parts = (names[parent][part].text for part in profiles[parent].table.key)
                        yield from self._to_series(
                            table, tuple(map(own.__getitem__, parts)), parent
                        )

    def _to_series(self, table: str, columns: Columns, parent: str) -> Iterator[Proposal]:
        events, series = self._survey.profiles[table], self._survey.profiles[parent]
        key, found = series.table.key, self._overlap(table, columns, parent)
        is_denser = events.rows > series.rows and set(events.table.key) != set(columns)
        if is_denser and found.share >= 0.9 and found.tested >= 10:
            evidence = because(ENOUGH + 1, f"{parent} has a row for each {key[0]} and {key[1]}")
            evidence += found.evidence(Target(parent, key))
            yield Proposal(table, columns, parent, key, evidence)

    def _is_referable(self, anchor: Place) -> bool:
        """Rows with a name or number of their own are referred to, as are links and lines."""
        survey = self._survey
        if not (survey.is_anchor(anchor) and survey.profiles[anchor.table].table.key):
            return False
        if anchor not in self._homes:
            name = survey.names[anchor]
            is_own_number = bool(name.marker) and self._sharers[name.text] <= _MAX_SHARERS
            return is_own_number or survey.names.owns(anchor)
        parts = [Place(anchor.table, part) for part in survey.profiles[anchor.table].table.key]
        return len(parts) == 2 and all(
            part in self._homes
            or survey.names[part].marker
            or 0 < (survey.samples[part].largest or 0) < _LONGEST_LIST
            for part in parts
        )

    def _fit(self, anchor: Pairing) -> Proposal | None:
        table, parent = anchor.place.table, anchor.key.table
        key = self._survey.profiles[parent].table.key
        choices = [
            [anchor.place.column] if part == anchor.key else self._partners(anchor.place, part)
            for part in (Place(parent, column) for column in key)
        ]
        fits = [
            (columns, self._overlap(table, columns, parent))
            for columns in islice(product(*choices), _MAX_FITS)
            if len(set(columns)) == len(key)
        ]
        if not fits:
            return None
        columns, found = max(fits, key=lambda fit: fit[1].share)
        if found.share < 0.5:
            return None
        naming = anchor.hint.evidence.reasons if anchor.hint else ()
        evidence = Evidence(anchor.evidence.points, naming) + found.evidence(Target(parent, key))
        proposal = Proposal(table, columns, parent, key, evidence)
        doubt = self._doubt(proposal, anchor.key, found)
        return proposal.overruled(doubt) if doubt else proposal

    def _doubt(self, proposal: Proposal, anchor: Place, found: Overlap) -> str | None:
        """Tables of details overlap without referring to each other."""
        if self._survey.owns(anchor):
            return None
        own, parent = (self._survey.profiles[t] for t in (proposal.table, proposal.ref_table))
        possible = math.prod(parent.samples[part].distinct for part in proposal.ref_columns)
        if found.share < 0.9 or found.tested < 10 or 2 * parent.head_rows > possible:
            return "two tables of details may overlap like this by chance"
        is_own_key = bool(own.table.key) and set(own.table.key) <= set(proposal.columns)
        if is_own_key and anchor in self._homes:
            return f"{proposal.table} and {proposal.ref_table} have the same key, side by side"
        return None

    def _partners(self, beside: Place, part: Place) -> list[str]:
        """The columns that may stand for a part of a key, the likeliest first."""
        merits = {
            column: self._merit(Place(beside.table, column), beside, part)
            for column in self._survey.profiles[beside.table].samples
        }
        return sorted(filter(merits.get, merits), key=merits.__getitem__, reverse=True)[:3]

    def _merit(self, place: Place, beside: Place, part: Place) -> int:
        """By name first, as `home_country` goes with `home_city`; then by parent; then by text."""
        subject, wanted = self._survey.names[place].subject, self._survey.names[part].subject
        if wanted and subject[-len(wanted) :] == wanted:
            role = subject[: -len(wanted)]
            fits_role = self._survey.names[beside].subject[: len(role)] == role
            return 4 + len(role) if fits_role else 3
        if part in self._homes and self._homes[part] in (place, self._homes.get(place)):
            return 2
        tried, sample = self._survey.samples[place].values.codes[:20], self._survey.samples[part]
        return int(sample.shape == "text" and 2 * sample.values.holds(tried).sum() > len(tried))

    def _overlap(self, table: str, columns: Columns, parent: str) -> Overlap:
        parts = [self._survey.profiles[table].some_rows[column] for column in columns]
        is_filled = np.logical_and.reduce([part.filled for part in parts])
        codes, counts = np.unique(combined(p.loose for p in parts)[is_filled], return_counts=True)
        profile = self._survey.profiles[parent]
        return overlap(codes, counts, profile.keys[profile.table.key].values)


def _has_one_date(profile: Profile) -> bool:
    return sum(profile.samples[part].shape == "date" for part in profile.table.key) == 1
