"""Chooses one parent for each column, of all the keys that hold its values."""

import math
from collections.abc import Iterator
from dataclasses import replace

from relnb.discover.evidence import WORTH_LISTING, Proposal
from relnb.discover.hints import Match, Place
from relnb.discover.spelling import stem
from relnb.discover.survey import Survey
from relnb.discover.weighing import Pairing

_RUNNERS_UP = 2


class Parents:
    """The relations of single columns."""

    def __init__(self, survey: Survey, pairings: dict[Place, list[Pairing]]) -> None:
        self._survey = survey
        self._options = {
            place: [
                p for p in options if self._is_referable(p) and p.evidence.points >= WORTH_LISTING
            ]
            for place, options in pairings.items()
        }
        self._above = {
            place: options[0].key
            for place, options in self._options.items()
            if options and options[0].evidence.is_enough
        }
        self.chosen = {
            place: self._choose(place) for place in self._above if not self._is_torn(place)
        }

    def proposals(self) -> Iterator[Proposal]:
        by_primary_key = {
            (place.table, pairing.key.table)
            for place, pairing in self.chosen.items()
            if self._survey.is_main(pairing.key)
        }
        for place, options in self._options.items():
            best = self.chosen.get(place)
            if best:
                key = best.key
                if not self._survey.is_main(key) and (place.table, key.table) in by_primary_key:
                    yield self._overruled(
                        best, f"it repeats a column of the referenced {key.table} row"
                    )
                else:
                    yield self._proposal(best)
            for other in [option for option in options if option is not best][:_RUNNERS_UP]:
                yield (
                    self._overruled(other, f"{best.key.table} is the likelier parent")
                    if best
                    else self._overruled(other, "another key fits as well")
                    if other.evidence.is_enough
                    else self._proposal(other)
                )

    def _proposal(self, pairing: Pairing) -> Proposal:
        place, key = pairing.place, pairing.key
        unique = not self._repeats_by_design(key)
        return Proposal(
            place.table, (place.column,), key.table, (key.column,), pairing.evidence, unique
        )

    def _overruled(self, pairing: Pairing, reason: str) -> Proposal:
        return self._proposal(replace(pairing, evidence=pairing.evidence.overruled(reason)))

    def _repeats_by_design(self, key: Place) -> bool:
        return self._survey.is_anchor(key) and not self._survey.keys[key].is_nearly_unique

    def _is_referable(self, pairing: Pairing) -> bool:
        """Part of a key is a target only where it is the table's own id: a track's, over its points."""
        key, hint = pairing.key, pairing.hint
        if not self._survey.is_anchor(key) or self._survey.is_main(key):
            return True
        is_named = hint is not None and hint.match in (Match.TABLE, Match.ROLE)
        return is_named and self._survey.names.owns(key) and pairing.overlap.share > 0.5

    def _is_torn(self, place: Place) -> bool:
        """Without a name to go by, numbers that fit two unrelated keys equally point to neither."""
        best, *others = self._options[place]
        if best.hint or self._survey.samples[place].shape != "integer":
            return False
        family = {best.key, *self._ancestors(best.key)}
        return any(
            other.evidence.points > best.evidence.points - 0.5
            and family.isdisjoint([other.key, *self._ancestors(other.key)])
            for other in others
        )

    def _choose(self, place: Place) -> Pairing:
        """Start at the home of the values, and go down to a subtype where there is cause."""
        options = [option for option in self._options[place] if option.evidence.is_enough]
        best = options[0]
        by_key = {option.key: option for option in options}
        if not (best.hint and best.hint.names_table):
            homes = [by_key[key] for key in self._ancestors(best.key) if key in by_key]
            best = homes[-1] if homes else best
        subtypes = [
            option
            for option in options
            if best.key in self._ancestors(option.key) and self._narrows(option, best)
        ]
        return min(subtypes, key=self._size, default=best)

    def _ancestors(self, key: Place) -> list[Place]:
        chain = [key]
        while (above := self._above.get(chain[-1])) and above not in chain:
            chain.append(above)
        return chain[1:]

    def _size(self, pairing: Pairing) -> int:
        return self._survey.keys[pairing.key].values.distinct

    def _narrows(self, subtype: Pairing, home: Pairing) -> bool:
        """Whether a column's values keep to a subtype, as those of salaries keep to employees."""
        survey, place, key = self._survey, subtype.place, subtype.key
        size, home_size = self._size(subtype), self._size(home)
        is_complete = subtype.overlap.share >= home.overlap.share and size < home_size
        if not (is_complete and survey.is_main(key)) or place in self._ancestors(key):
            return False
        own, other = (set(map(stem, survey.names.subjects[t])) for t in (place.table, key.table))
        if own > other:
            return True
        is_rich = len(survey.profiles[key.table].table.columns) > 3
        return (
            is_rich
            and 2 * size < home_size
            and subtype.overlap.tested * math.log(home_size / size) > 20
        )
