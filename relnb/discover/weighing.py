"""Weighs one column against one key: by names, by values, and by how like a key each side is."""

from dataclasses import dataclass

from relnb.discover import vocabulary
from relnb.discover.evidence import ENOUGH, WORTH_LISTING, Evidence, because
from relnb.discover.head import Sample
from relnb.discover.hints import Hint, KeyIndex, Match, Place, hint_of
from relnb.discover.nominate import nominate
from relnb.discover.overlap import Overlap, overlap, reach, surprise
from relnb.discover.spelling import mentions, spellings
from relnb.discover.survey import Survey
from relnb.model.declarations import Target

_CONVINCING = ENOUGH + 1.5


@dataclass(frozen=True)
class Pairing:
    """A column, and a key or the anchor of a composite key that it may refer to."""

    place: Place
    key: Place
    hint: Hint | None
    overlap: Overlap
    evidence: Evidence

    @property
    def is_named(self) -> bool:
        return self.hint is not None and self.hint.evidence.is_enough


def pair_columns(survey: Survey) -> dict[Place, list[Pairing]]:
    """For each column, the keys that its name or its values point to, the likeliest first."""
    index = KeyIndex(survey.names, survey.keys)
    nominees = nominate(survey.samples, {place: key.values for place, key in survey.keys.items()})
    pairings = {
        place: _weigh_all(survey, place, dict.fromkeys(nominees[place]) | index.hints(place))
        for place in survey.samples
    }
    # Where one `movie_id` shows its parent clearly, it speaks for the others.
    shown = {
        survey.names[place].text: options[0].key
        for place, options in pairings.items()
        if options and options[0].evidence.points >= _CONVINCING and not options[0].is_named
    }
    for place, options in pairings.items():
        name = survey.names[place]
        key = shown.get(name.text)
        is_settled = options and options[0].evidence.points >= _CONVINCING
        if key and name.marker and not name.is_generic and not is_settled:
            hints = {option.key: option.hint for option in options}
            hints[key] = hint_of(Match.NAMESAKE, place, key, Match.NAMESAKE.points)
            pairings[place] = _weigh_all(survey, place, hints)
    return pairings


def _weigh_all(survey: Survey, place: Place, hints: dict[Place, Hint | None]) -> list[Pairing]:
    scales = (_Scale(survey, place, key, hint) for key, hint in hints.items() if key != place)
    pairings = [scale.weigh() for scale in scales if scale.has_a_chance() and scale.may_refer()]
    return sorted(
        pairings,
        key=lambda p: (round(p.evidence.points, 2), survey.standing[p.key], p.key),
        reverse=True,
    )


class _Scale:
    """The evidence on one column and one key."""

    def __init__(self, survey: Survey, place: Place, key: Place, hint: Hint | None) -> None:
        self._survey, self._place, self._key = survey, place, key
        self._name, self._sample = survey.names[place], survey.samples[place]
        self._key_sample, self._values = survey.samples[key], survey.keys[key].values
        self._key_name = survey.names[key]
        self._is_within_table = place.table == key.table
        self._hint = None if hint and self._is_within_table and not hint.has_role else hint
        self._is_named = self._hint is not None and self._hint.evidence.is_enough

    def has_a_chance(self) -> bool:
        """Most pairs are small numbers and a run of ids, where only the end of the run can tell."""
        if self._hint or not (self._sample.shape == "integer" and self._values.is_run):
            return True
        fit = reach(self._sample, self._values, is_whole=False)
        return self._name.is_id or self._trust_in_reach() * fit.points >= WORTH_LISTING

    def may_refer(self) -> bool:
        """Leaves out a table's own ids, and relations that are reversed."""
        survey, place, name = self._survey, self._place, self._name
        is_own = survey.owns(place)
        if is_own and name.marker and survey.names.repeats_table(place):
            return False
        if name.is_generic and survey.is_anchor(place):
            return False
        if self._is_within_table:
            is_own_id = is_own and (name.is_generic or self._sample.is_unique or bool(name.marker))
            return survey.is_main(self._key) and not is_own_id and not self._copies_key()
        if place not in survey.keys or not survey.keys[place].is_nearly_unique:
            return True
        is_home = survey.standing[self._key] > survey.standing[place]
        if is_own:
            return is_home and self._may_be_shared()
        return is_home or (self._hint is not None and self._hint.names_table)

    def _may_be_shared(self) -> bool:
        """`id` may be another table's, as may `client_id` in `client_notes`."""
        if self._name.is_generic:
            return self._name.is_id
        subject = self._survey.names.subjects[self._place.table]
        is_topic = any(self._name.forms & spellings(subject[:end]) for end in range(len(subject)))
        return is_topic and self._name.text == self._key_name.text

    def weigh(self) -> Pairing:
        found = overlap(self._sample.values.codes, self._sample.counts, self._values)
        evidence = self._hint.evidence if self._hint else Evidence(1 if self._name.is_id else 0)
        evidence += self._from_values(found) + self._from_key()
        if doubt := self._doubt(found):
            evidence = evidence.overruled(doubt)
        return Pairing(self._place, self._key, self._hint, found, evidence)

    def _doubt(self, found: Overlap) -> str | None:
        """Why a column that matches only in part is no dirty reference."""
        look = self._sample.look
        if not (look and 0 < found.share < 1):
            return None
        if look.has_separators and not _has_lists(self._key_sample):
            return "some of its cells hold a list of values"
        is_own_key = self._survey.is_main(self._place) and self._name.text == self._key_name.text
        if is_own_key and found.share < 0.25:
            return "it is the key of its own table, with values of its own"
        if look.width <= 4 and found.share < 0.75 and not self._is_named:
            return "short codes of different kinds often overlap in part"
        return None

    def _copies_key(self) -> bool:
        """Another spelling of the row's own id is no reference to another row."""
        if self._hint and self._hint.match is Match.HIERARCHY:
            return False
        rows = self._survey.profiles[self._place.table].some_rows
        own, key = rows[self._place.column], rows[self._key.column]
        is_same = (own.loose == key.loose)[own.filled]
        return bool(2 * is_same.sum() > len(is_same))

    def _from_values(self, found: Overlap) -> Evidence:
        sample, key = self._sample, self._key
        if not sample.filled and self._survey.profiles[self._place.table].is_whole:
            return because(-5, "the column is empty")
        if not self._survey.profiles[key.table].rows:
            return because(-1, f"{key.table} has no rows")
        if not found.tested:
            return because(-1, "the sample holds no value to try")
        evidence = found.evidence(Target(key.table, (key.column,)))
        if not len(found.found):
            if not _look_alike(sample, self._key_sample):
                evidence += because(-1.5, "the two columns hold different kinds of value")
            return evidence
        if self._key_sample.shape == "date":
            return evidence + self._from_dates(found)
        if sample.shape == "integer":
            return evidence + self._from_numbers(found)
        return evidence + surprise(sample, self._key_sample, self._values, found)

    def _from_dates(self, found: Overlap) -> Evidence:
        subject = self._survey.names.subjects[self._key.table]
        if self._survey.is_main(self._key) and mentions(subject[-1:], vocabulary.CALENDARS):
            return because(3.5 * found.share, f"{self._key.table} is a calendar")
        if self._hint and self._hint.names_table:
            return Evidence()
        return because(-3, "dates fall into any other run of dates")

    def _from_numbers(self, found: Overlap) -> Evidence:
        survey, sample = self._survey, self._sample
        profile = survey.profiles[self._place.table]
        if found.share < 0.9 and not self._is_named:
            return Evidence()
        evidence = surprise(sample, self._key_sample, self._values, found)
        numbers_rows = sample.is_unique and sample.filled == profile.head_rows
        if found.share < 0.9 or (numbers_rows and not self._is_named):
            return evidence
        if numbers_rows and self._counts_from_one() and not survey.names.owns(self._key):
            evidence += because(-2.5, "it may only number its own rows")
        fit = reach(sample, self._values, is_whole=profile.is_whole)
        return evidence + Evidence(self._trust_in_reach() * fit.points, fit.reasons)

    def _trust_in_reach(self) -> float:
        """Without a name to go by it counts less, and little at 1,000, where many ranges end."""
        if self._hint or self._name.is_id:
            return 1
        if len(str(self._key_sample.largest).rstrip("0")) == 1:
            return 0.3
        return 1 if self._name.marker else 0.7

    def _counts_from_one(self) -> bool:
        is_dense = self._sample.distinct >= 0.9 * (self._sample.largest or 0)
        return is_dense and not (self._hint and self._hint.names_table)

    def _from_key(self) -> Evidence:
        survey, key = self._survey, self._key
        if survey.is_main(key) or survey.is_anchor(key):
            return Evidence()
        match = self._hint.match if self._hint else None
        if match in (Match.TABLE, Match.ROLE):
            cost = 1.0
        elif not self._key_name.marker:
            cost = 7.0
        elif match is Match.KEY and survey.keys[key].is_clean:
            cost = 3.0
        else:
            cost = 4.5 if match or self._name.text == self._key_name.text else 5.5
        return because(-cost, f"{key.column} is not the primary key of {key.table}")


def _has_lists(sample: Sample) -> bool:
    return sample.look is not None and sample.look.has_separators


def _look_alike(one: Sample, other: Sample) -> bool:
    if one.look is None or other.look is None or one.shape != other.shape:
        return False
    return one.shape == "integer" or 0.7 < one.look.width / other.look.width < 1.4
