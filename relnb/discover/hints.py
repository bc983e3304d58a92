"""What a column's name says about the key it may refer to.

Every key is indexed under the names it could go by, so a column costs a few look-ups however
many tables there are.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from relnb.discover import vocabulary
from relnb.discover.evidence import Evidence, because
from relnb.discover.spelling import (
    ColumnName,
    Words,
    abbreviations,
    is_plural,
    mentions,
    read_columns,
    read_tables,
    spellings,
    stem,
)
from relnb.model.declarations import Columns, Table
from relnb.sources.records import PARENT, POSITION

_MAX_NAMESAKES = 16
_MAX_EXPANSIONS = 3
"""An abbreviation that fits more keys than this says nothing."""


class Place(NamedTuple):
    """A column of a table."""

    table: str
    column: str


class Match(Enum):
    """How a column is named for a key: the points, and the words for it."""

    TABLE = 6.0, "names the table {table}"
    KEY = 5.5, "is named like {table}.{column}"
    ROLE = 4.5, "names the table {table}, with a role"
    KEY_ROLE = 4.25, "is named like {table}.{column}, with a role"
    HIERARCHY = 4.0, "is named for another row of the same table"
    SHORT = 4.0, "and {table} are the same name, shortened in one of them"
    PART = 3.5, "names a part of the table name {table}"
    SHORT_PART = 3.25, "and {table} share a word, shortened in one of them"
    NAMESAKE = 3.25, "has the name of another column that refers to {table}"
    PERSON = 3.0, "is named for a person, and {table} holds people"
    SIMILAR = 2.5, "is spelled much like {table}"
    WORD = 1.5, "shares a word with {table}"

    def __init__(self, points: float, phrase: str) -> None:
        self.points = points
        self.phrase = phrase


_WITH_ROLE = {Match.TABLE: Match.ROLE, Match.KEY: Match.KEY_ROLE}
_ROLE_COST = {Match.PART: 1.25, Match.SHORT: 0.75}
"""`vote_type` says little for `post_types`."""
_VAGUE = (Match.SHORT, Match.SHORT_PART, Match.SIMILAR, Match.WORD)


@dataclass(frozen=True)
class Hint:
    match: Match
    evidence: Evidence

    @property
    def names_table(self) -> bool:
        return self.match in (Match.TABLE, Match.ROLE, Match.PART)

    @property
    def has_role(self) -> bool:
        return self.match in (Match.ROLE, Match.KEY_ROLE, Match.HIERARCHY, Match.PERSON)


def hint_of(match: Match, place: Place, key: Place, points: float) -> Hint:
    phrase = match.phrase.format(table=key.table, column=key.column)
    return Hint(match, because(points, f"{place.column} {phrase}"))


def taking_part(tables: Mapping[str, Table]) -> dict[str, Table]:
    """The tables that can be read, apart from those that another one stands for."""
    parts = {part for table in tables.values() for part in table.parts}
    return {name: t for name, t in tables.items() if not (t.problem or name in parts)}


def own_columns(table: Table) -> Columns:
    """Without the columns that tie a list table to its parent, which have their relation."""
    return tuple(c for c in table.columns if c != POSITION and not c.startswith(PARENT))


class Names:
    """The names of some tables and their columns, read."""

    def __init__(self, tables: Mapping[str, Table]) -> None:
        self.subjects = read_tables(tables)
        self._aliases = {name: _table_aliases(subject) for name, subject in self.subjects.items()}
        self._whole = {form for subject in self.subjects.values() for form in spellings(subject)}
        self.columns = {
            name: read_columns(name, own_columns(table), self._whole)
            for name, table in tables.items()
        }

    def __getitem__(self, place: Place) -> ColumnName:
        return self.columns[place.table][place.column]

    @cached_property
    def mentioned(self) -> set[str]:
        """All that any column is named for."""
        names = (name for columns in self.columns.values() for name in columns.values())
        return {form for name in names for form in name.forms}

    def aliases(self, table: str) -> dict[str, Match]:
        return self._aliases[table]

    def owns(self, place: Place) -> bool:
        """Whether a column is named for its own table, as `id` and `orders.order_no` are."""
        name, aliases = self[place], self._aliases[place.table]
        if name.is_generic or self.repeats_table(place):
            return True
        initials = "".join(word[0] for word in self.subjects[place.table])
        is_alias = name.subject == (initials,) or not name.forms.isdisjoint(aliases)
        return is_alias and name.forms.isdisjoint(self._whole)

    def repeats_table(self, place: Place) -> bool:
        """Whether a column has the whole name of its table."""
        return any(
            self._aliases[place.table].get(form) is Match.TABLE for form in self[place].forms
        )

    def is_own_id(self, place: Place, position: int) -> bool:
        """Whether a column is named as its table's id. A code or GUID must come early for that."""
        name = self[place]
        may_be_id = (name.is_id and not name.is_guid) or (name.marker and position <= 1)
        return bool(may_be_id) and self.owns(place)


class KeyIndex:
    """Finds the keys that a column is named for."""

    def __init__(self, names: Names, keys: Iterable[Place]) -> None:
        """Where too many keys go by one name, those that come first are kept."""
        self._names = names
        self._owned = {key: names.owns(key) for key in keys}
        self._of_table: dict[str, list[Place]] = defaultdict(list)
        self._people: list[Place] = []
        found: dict[tuple[str, Match], list[Place]] = defaultdict(list)
        for key in sorted(self._owned, key=lambda key: not self._owned[key]):
            self._of_table[key.table].append(key)
            if _holds_people(names.subjects[key.table]):
                self._people.append(key)
            for alias in self._aliases(key):
                found[alias].append(key)
        self._index: dict[str, list[tuple[Place, Match]]] = defaultdict(list)
        for (form, match), holders in found.items():
            tables = {key.table for key in holders}
            if match not in _VAGUE or len(tables) <= _MAX_EXPANSIONS:
                self._index[form] += [(key, match) for key in holders[:_MAX_NAMESAKES]]

    def hints(self, place: Place) -> dict[Place, Hint]:
        """The best hint for each key that the column may be named for."""
        name = self._names[place]
        best: dict[Place, tuple[float, Match]] = {}
        for key, match, adjustment in () if name.is_quantity else self._matches(place, name):
            points = self._points(place, key, match) + adjustment
            if key != place and points > best.get(key, (0.0,))[0]:
                best[key] = points, match
        return {key: hint_of(match, place, key, points) for key, (points, match) in best.items()}

    def _aliases(self, key: Place) -> set[tuple[str, Match]]:
        name, subject = self._names[key], self._names.subjects[key.table]
        aliases = set(self._names.aliases(key.table).items())
        aliases |= {(start, Match.SIMILAR) for start in _starts("".join(subject))}
        if not name.is_generic:
            aliases |= {(form, Match.KEY) for form in name.forms}
            aliases |= {(form, Match.TABLE) for form in spellings(subject + name.subject)}
        return aliases

    def _matches(self, place: Place, name: ColumnName) -> Iterator[tuple[Place, Match, float]]:
        if name.is_generic:
            return
        subject = name.subject[:-1] if name.is_label else name.subject
        for key, match in self._look_up(spellings(subject) | name.forms):
            yield key, match, 0.0
        for forms, adjustment in _without_role(name, subject):
            for key, match in self._look_up(forms):
                if match in _WITH_ROLE:
                    yield key, _WITH_ROLE[match], adjustment
                elif adjustment >= 0:
                    yield key, match, -_ROLE_COST.get(match, 0.25)
        for key, match in self._look_up(map(stem, subject[:-1])):
            if match is not Match.KEY:
                yield key, Match.WORD, 0.0
        if name.marker:
            for key, match in self._look_up(abbreviations(subject[-1:])):
                if match is Match.TABLE:
                    yield key, Match.SHORT if len(subject) == 1 else Match.SHORT_PART, 0.0
            for key, match in self._look_up(_starts("".join(subject))[-3:]):
                yield key, match, 0.0
        if _plays(subject, vocabulary.HIERARCHY):
            yield from ((key, Match.HIERARCHY, 0.0) for key in self._of_table.get(place.table, ()))
        if _plays(subject, vocabulary.PERSON_ROLES):
            yield from ((key, Match.PERSON, 0.0) for key in self._people[:_MAX_NAMESAKES])

    def _look_up(self, forms: Iterable[str]) -> Iterator[tuple[Place, Match]]:
        for form in forms:
            yield from self._index.get(form, ())

    def _points(self, place: Place, key: Place, match: Match) -> float:
        name, key_name = self._names[place], self._names[key]
        points = match.points
        if match in (Match.KEY, Match.KEY_ROLE) and not self._owned[key]:
            points -= 0.5
        is_spelled_out = not key_name.is_generic and name.text.endswith(key_name.text)
        if match in (Match.TABLE, Match.ROLE) and is_spelled_out:
            points += 1
        if name.is_label and not key_name.is_label:
            points -= 1
        if not name.marker:
            points -= _cost_of_no_marker(name, key_name, match)
        elif name.marker != key_name.marker and not (name.is_id and key_name.is_id):
            points -= 0.75
        if place.table.rpartition(".")[0] != key.table.rpartition(".")[0]:
            points -= 0.1
        return points


def _cost_of_no_marker(name: ColumnName, key_name: ColumnName, match: Match) -> float:
    """`customer` may well be a text, and `orders` a count; `ship_to_customer` is a reference."""
    if match in (Match.HIERARCHY, Match.PERSON):
        return 0
    if is_plural(name.text) and name.text != key_name.text:
        return 3.5
    if match is Match.ROLE:
        return 1.5 if vocabulary.POINTERS.isdisjoint(name.words) else 0.5
    return 2


def _table_aliases(subject: Words) -> dict[str, Match]:
    """`SalesRegions` goes by that name, by region, by reg, and a little by sales."""
    tails = [subject[start:] for start in range(1, len(subject))]
    heads = [subject[:end] for end in range(1, len(subject))]
    if mentions(subject[-1:], vocabulary.TABLE_ENDINGS):
        tails += heads[-1:]
    whole = "".join(subject)
    tails += [(whole.removesuffix(end),) for end in vocabulary.GLUED_ENDINGS if whole.endswith(end)]
    return {
        **dict.fromkeys(map(stem, abbreviations(subject[-1:])), Match.SHORT_PART),
        **dict.fromkeys(map(stem, abbreviations(subject)), Match.SHORT),
        **{form: Match.WORD for head in heads for form in spellings(head)},
        **{form: Match.PART for tail in tails for form in spellings(tail)},
        **dict.fromkeys(spellings(subject), Match.TABLE),
    }


def _starts(word: str) -> list[str]:
    """Where an ending changes the stem, as in shelf and shelves, the beginning still agrees."""
    return [f"{word[:size]}…" for size in range(max(4, len(word) - 6), len(word) + 1)]


def _without_role(name: ColumnName, subject: Words) -> Iterator[tuple[set[str], float]]:
    """What is left of `ship_to_customer` or `zielflughafen`. The more is left, the better."""
    for size in range(1, len(subject)):
        yield spellings(subject[-size:]), 0.05 * size
        yield spellings(name.words[-size - 1 :]), 0.05 * size
        if name.marker_first or vocabulary.DIRECTIONS.issuperset(subject[size:]):
            yield spellings(subject[:size]), 0.05 * size + 0.1
    last = stem(subject[-1])
    shortest = 4 if last.isascii() else 2
    for start in range(2, len(last) - shortest + 1):
        yield {last[start:]}, -0.25 - 0.01 * start


def _holds_people(subject: Words) -> bool:
    return mentions(subject[-1:], vocabulary.PEOPLE) or "".join(subject).endswith("users")


def _plays(subject: Words, roles: frozenset[str]) -> bool:
    """Whether the name ends in a role, which may be glued on: `created_by`, `createdby`."""
    return subject[-1] in roles or ("by" in roles and subject[-1].endswith("edby"))
