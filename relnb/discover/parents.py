"""Chooses one parent for each column, of all the keys that hold its values."""

import math
from collections.abc import Iterator

from relnb.discover.evidence import WORTH_LISTING, Proposal, because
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
            place: list(filter(self._is_referable, options)) for place, options in pairings.items()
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
        """Each column's parent, and the runners-up as weak candidates."""
        linked = {(p.place.table, p.key.table) for p in self.chosen.values() if self._is_main(p)}
        for place, options in self._options.items():
            why_not = "another key fits as well" if place in self._above else None
            if best := self.chosen.get(place):
                parent, proposal = best.key.table, self._proposal(best)
                why_not = f"{parent} is the likelier parent"
                if not self._is_main(best) and (place.table, parent) in linked:
                    proposal = proposal.overruled(f"it repeats a column of its row in {parent}")
                yield proposal
            for other in [option for option in options if option is not best][:_RUNNERS_UP]:
                yield self._proposal(other).overruled(why_not) if why_not else self._proposal(other)

    def _proposal(self, pairing: Pairing) -> Proposal:
        place, key = pairing.place, pairing.key
        evidence, primary_key = pairing.evidence, self._survey.profiles[key.table].table.key
        if repeats := len(primary_key) > 1 and not self._survey.keys[key].is_nearly_unique:
            evidence += because(0, f"{key.column} is only part of the key, and may repeat")
        return Proposal(
            place.table, (place.column,), key.table, (key.column,), evidence, not repeats
        )

    def _is_main(self, pairing: Pairing) -> bool:
        return self._survey.is_main(pairing.key)

    def _is_referable(self, pairing: Pairing) -> bool:
        """Part of a key is a target only as the table's own id: a track's, over its points."""
        key, hint = pairing.key, pairing.hint
        if pairing.evidence.points < WORTH_LISTING:
            return False
        if not self._survey.is_anchor(key) or self._survey.is_main(key):
            return True
        is_named = hint is not None and hint.match in (Match.TABLE, Match.ROLE)
        return is_named and self._survey.owns(key) and pairing.overlap.share > 0.5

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
            homes = [home for home in homes if home.overlap.share >= best.overlap.share - 0.05]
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
