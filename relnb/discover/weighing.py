"""Weighs one column against one key: names, values and how much like a key each side is."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from relnb.discover import vocabulary
from relnb.discover.evidence import Evidence, Proposal, because
from relnb.discover.head import Sample
from relnb.discover.hints import Hint, KeyIndex, Match, Names, Place
from relnb.discover.nominate import nominate
from relnb.discover.overlap import Overlap, overlap, reach, surprise
from relnb.discover.profile import Key, Profile
from relnb.discover.spelling import mentions
from relnb.model.declarations import Target


@dataclass(frozen=True)
class Pairing:
    """A column and a key, or the anchor of a composite key, that it may refer to."""

    place: Place
    key: Place
    hint: Hint | None
    overlap: Overlap
    evidence: Evidence

    def proposal(self, *, unique: bool = True) -> Proposal:
        place, key = self.place, self.key
        return Proposal(
            place.table, (place.column,), key.table, (key.column,), self.evidence, unique
        )


class Survey:
    """The profiles of all tables, with their names."""

    def __init__(self, profiles: Mapping[str, Profile], names: Names) -> None:
        self.profiles, self.names = profiles, names
        self.samples = {
            Place(table, column): sample
            for table, profile in profiles.items()
            for column, sample in profile.samples.items()
        }
        keys = {
            Place(table, columns[0]): key
            for table, profile in profiles.items()
            for columns, key in profile.keys.items()
            if len(columns) == 1
        }
        self.keys: dict[Place, Key] = {
            place: keys[place] for place in sorted(keys, key=self.standing, reverse=True)
        }

    def is_primary(self, place: Place) -> bool:
        return self.profiles[place.table].table.key == (place.column,)

    def is_anchor(self, place: Place) -> bool:
        return self.profiles[place.table].anchor == place.column

    def standing(self, key: Place) -> tuple[bool, bool, int, int, int, str]:
        """Of two keys with the same values, the one that stands higher is their home."""
        profile = self.profiles[key.table]
        is_primary = self.is_primary(key)
        return (
            is_primary and self.names.owns(key),
            is_primary,
            profile.rows,
            len(profile.table.columns),
            -len(key.table),
            key.table,
        )

    @cached_property
    def pairings(self) -> dict[Place, list[Pairing]]:
        """For each column, the keys that its name or its values point to, the likeliest first."""
        index = KeyIndex(self.names, self.keys)
        nominees = nominate(self.samples, {place: key.values for place, key in self.keys.items()})
        pairings = {}
        for place in self.samples:
            hints = index.hints(place)
            weighed = [
                self._weigh(place, key, hints.get(key))
                for key in {*hints, *nominees[place]}
                if key != place and self._may_refer(place, key, hints.get(key))
            ]
            pairings[place] = sorted(weighed, key=self._rank, reverse=True)
        return pairings

    def _rank(self, pairing: Pairing) -> tuple[object, ...]:
        return round(pairing.evidence.points, 2), self.standing(pairing.key), pairing.key

    def _may_refer(self, place: Place, key: Place, hint: Hint | None) -> bool:
        sample, name = self.samples[place], self.names[place]
        is_own_name = self.names.owns(place)
        if key.table == place.table:
            is_own_id = is_own_name and (name.is_generic or sample.is_unique or bool(name.marker))
            return self.is_primary(key) and not is_own_id
        if place in self.keys and not self.is_anchor(place):
            # A key refers only to the home of its values, which leaves out reversed relations.
            if hint and hint.names_table and not is_own_name:
                return True
            is_own_id = is_own_name and not (name.is_generic and name.is_id)
            return not is_own_id and self.standing(key) > self.standing(place)
        return True

    def _weigh(self, place: Place, key: Place, hint: Hint | None) -> Pairing:
        sample = self.samples[place]
        found = overlap(sample.values.codes, sample.counts, self.keys[key].values)
        if hint and key.table == place.table and not hint.has_role:
            hint = None
        evidence = hint.evidence if hint else Evidence(1 if self.names[place].is_id else 0)
        evidence += self._values(place, key, hint, found) + self._key_likeness(key, hint)
        return Pairing(place, key, hint, found, evidence)

    def _values(self, place: Place, key: Place, hint: Hint | None, found: Overlap) -> Evidence:
        sample, key_sample, values = self.samples[place], self.samples[key], self.keys[key].values
        profile = self.profiles[place.table]
        if not sample.filled and profile.is_whole:
            return because(-5, "the column is empty")
        if not self.profiles[key.table].rows:
            return because(-1, f"{key.table} has no rows")
        if not found.tested:
            return because(-1, "the sample holds no value to try")
        evidence = found.evidence(str(Target(key.table, (key.column,))))
        if not len(found.found) and not _look_alike(sample, key_sample):
            return evidence + because(-1.5, "the two columns hold different kinds of value")
        if _is_date(key_sample) and not self._is_calendar(key, hint):
            return evidence + because(-3, "dates fall into any other run of dates")
        if _is_date(key_sample) and self._is_calendar(key, None) and found.share > 0.5:
            evidence += because(
                0 if hint and hint.evidence.is_enough else 3, f"{key.table} is a calendar"
            )
        evidence += surprise(sample, values, found)
        is_numbering = sample.is_unique and not (hint and hint.evidence.is_enough)
        if found.share > 0.9 and not is_numbering:
            fit = reach(sample, values, is_whole=profile.is_whole)
            is_suspected = hint or self.names[place].marker
            evidence += fit if is_suspected else Evidence(0.7 * fit.points, fit.reasons)
        return evidence

    def _is_calendar(self, key: Place, hint: Hint | None) -> bool:
        subject = self.names.subjects[key.table]
        is_named = hint is not None and hint.match is Match.TABLE
        return is_named or (self.is_primary(key) and mentions(subject[-1:], vocabulary.CALENDARS))

    def _key_likeness(self, key: Place, hint: Hint | None) -> Evidence:
        if self.is_primary(key) or self.is_anchor(key):
            return Evidence()
        is_named = hint is not None and hint.match in (Match.TABLE, Match.ROLE)
        cost = 1 if is_named else 4.5 if self.names[key].marker else 7
        return because(-cost, f"{key.column} is not the primary key of {key.table}")


def _is_date(sample: Sample) -> bool:
    return sample.look is not None and sample.look.shape == "date"


def _look_alike(one: Sample, other: Sample) -> bool:
    if one.look is None or other.look is None or one.look.shape != other.look.shape:
        return False
    return one.look.shape == "integer" or 0.7 < one.look.width / other.look.width < 1.4
