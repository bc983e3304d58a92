"""Reading names: their words, and what a column or a table is about."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from relnb.discover import vocabulary as words_for

Words = tuple[str, ...]

_BOUNDARY = re.compile(
    r"[\W_]+|(?<=[a-zа-я])(?=[A-ZА-Я])|(?<=[a-z]ID)(?=[a-z]{2})"
    r"|(?<=[A-Z])(?!(?<=[a-z]I)D)(?=[A-Z][a-z]{2})|(?<=\d)(?=\D)|(?<=\D)(?=\d)"
)
_ACCENTS = re.compile("[\u0300-\u036f]")
_NUMBER_SIGN = re.compile(r"#|\b[Nn]°")
_ENDING = re.compile(r"(?<=\w{3})(?:en|[aeiosyаеиыя])+$")
_GLUED = sorted(words_for.MARKERS - {"sk", "pk", "cle", "cod", "ident"}, key=len)[::-1]
_GLUED_LAST = re.compile(rf"(\w{{2,}}?|\w(?=(?:id|no)$))({'|'.join(_GLUED)})")
_GENERIC = words_for.LABELS | words_for.BOOKKEEPING
_ONLY_MARKS = words_for.ID_MARKERS | {"ref"}
_GLUED_FIRST = re.compile(r"(id|cod|fk)(\w{4,})")
_GLUED_TAG = re.compile(r"(?:tbl|dim|fact)(\w{3,})")


@lru_cache(maxsize=65536)
def words(name: str) -> Words:
    """`ShipToStraße_2` has the words ship, to, strasse and 2."""
    plain = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", name)))
    pieces = _BOUNDARY.split(_NUMBER_SIGN.sub(" no ", plain))
    return tuple(word.casefold() for word in pieces if word)


@lru_cache(maxsize=65536)
def stem(word: str) -> str:
    """What singular and plural share in most European languages: Kunde, Kunden; city, cities."""
    return _ENDING.sub("", words_for.IRREGULAR_PLURALS.get(word, word))


def spellings(phrase: Words) -> set[str]:
    """The forms under which two phrases meet, however they are split and wherever the plural is."""
    return {stem("".join(phrase)), "".join(map(stem, phrase))} - {""}


def is_plural(word: str) -> bool:
    return word.endswith("s") and not word.endswith(("ss", "us", "is"))


def abbreviations(phrase: Words) -> Iterator[str]:
    """The usual ways to shorten a name: cust, cstmr, dept, acct, po, hdemo."""
    whole = "".join(phrase)
    consonants = whole[:1] + re.sub(r"[aeiou]|(.)(?=\1)", "", whole[1:])
    for size in range(3, 7):
        yield from (whole[:size], consonants[:size])
    yield from (whole[:size] + whole.removesuffix("s")[-1:] for size in (2, 3, 4))
    if len(phrase) > 1:
        initials = "".join(word[0] for word in phrase[:-1])
        yield from (initials + phrase[-1][:size] for size in (1, 3, 4, 5, None))
        yield from ("".join(word[:size] for word in phrase) for size in (3, 4))


def mentions(phrase: Words, vocabulary: frozenset[str]) -> bool:
    """Whether a word of the phrase, in the singular or the plural, is in the vocabulary."""
    return not _stems(vocabulary).isdisjoint(map(stem, phrase))


@lru_cache
def _stems(vocabulary: frozenset[str]) -> frozenset[str]:
    return frozenset(map(stem, vocabulary))


@dataclass(frozen=True)
class ColumnName:
    """`l_ship_to_custkey` is about ship, cust, and has the marker key."""

    words: Words
    subject: Words
    marker: str = ""
    marker_first: bool = False
    """As in `id_cliente_envio`, where the role comes after the table's name."""
    is_table_name: bool = False
    """Some table has this name, so it means no less than that: `title_id`, `cost_center`."""

    @cached_property
    def text(self) -> str:
        return "".join(self.words)

    @cached_property
    def forms(self) -> set[str]:
        """With the marker too, since `paid` and `zip_code` only seem to end in one."""
        return spellings(self.subject) | spellings(self.words)

    @property
    def is_id(self) -> bool:
        return self.marker in words_for.ID_MARKERS

    @property
    def is_guid(self) -> bool:
        return self.marker in ("guid", "uuid")

    @property
    def is_generic(self) -> bool:
        """Whether any table could have this column: `id`, `code`, `name`."""
        return not self.is_table_name and _GENERIC.issuperset(self.subject)

    @property
    def is_quantity(self) -> bool:
        if self.is_id or self.is_table_name or not self.subject:
            return False
        if self.words[0] in words_for.NUMBER_OF and is_plural(self.words[-1]):
            return True  # num_orders
        first, last = self.subject[0], self.subject[-1]
        is_glued = last.endswith(("qty", "quantity", "amount", "price"))
        is_sentence = not words_for.CLAUSE_WORDS.isdisjoint(self.subject[:-1])
        has_word = not words_for.QUANTITIES.isdisjoint((first, last))
        return not self.marker and (is_glued or is_sentence or has_word)

    @property
    def is_label(self) -> bool:
        return not self.is_table_name and not words_for.LABELS.isdisjoint(self.subject[-1:])


def read_columns(table: str, columns: Sequence[str], tables: Set[str]) -> dict[str, ColumnName]:
    """Read a table's column names, without the short prefix that they may all carry.

    `tables` holds the spellings of all table names.
    """
    split = [words(column) for column in columns]
    firsts = Counter(each[0] for each in split if len(each) > 1 and not each[1].isdigit())
    prefix, uses = firsts.most_common(1)[0] if firsts else ("", 0)
    is_tag = uses == len(columns) > 1 and (len(prefix) <= 3 or uses > 4)
    is_tag = is_tag and prefix not in words_for.MARKERS and stem(prefix) != stem(table.casefold())
    names = (
        _read_column(_without_wrapping(column, each[1:] if is_tag else each))
        for column, each in zip(columns, split, strict=True)
    )
    return {
        column: replace(name, is_table_name=True) if _is_table_name(name, tables) else name
        for column, name in zip(columns, names, strict=True)
    }


def _is_table_name(name: ColumnName, tables: Set[str]) -> bool:
    """A bare `title` or `price` is just that, even beside a table of titles or prices."""
    if name.marker:
        return name.is_generic and not tables.isdisjoint(spellings(name.subject))
    begins_as_quantity = len(name.subject) > 1 and name.subject[0] in words_for.QUANTITIES
    return begins_as_quantity and not tables.isdisjoint(name.forms)


def _without_wrapping(column: str, phrase: Words) -> Words:
    """Dataverse spells the id in a look-up `owner` as `_owner_value`."""
    if len(phrase) < 2 or not (column.startswith("_") and column.endswith("_value")):
        return phrase
    return phrase[:-1] if phrase[-2].endswith("id") else (*phrase[:-1], "id")


@lru_cache(maxsize=65536)
def _read_column(all_words: Words) -> ColumnName:
    kept = [word for word in all_words if not word.isdigit() and word not in words_for.LINKS]
    if len(kept) > 1 and kept[-1] == "uid":  # Alone, it is as often the id of a user.
        kept[-1] = "id"
    if markers := [word for word in kept if word in words_for.MARKERS]:
        # A role behind the marker goes in front: address_id_billing is billing_address_id.
        at = kept.index(markers[-1])
        subject = tuple(w for w in (*kept[at + 1 :], *kept[:at]) if w not in _ONLY_MARKS)
        return ColumnName(all_words, subject, markers[-1], marker_first=at == 0)
    if kept and (match := _GLUED_LAST.fullmatch(kept[-1])):
        return ColumnName(all_words, (*kept[:-1], match[1]), match[2])
    if kept and (match := _GLUED_FIRST.fullmatch(kept[0])):
        return ColumnName(all_words, (match[2], *kept[1:]), match[1], marker_first=True)
    return ColumnName(all_words, tuple(kept))


def read_tables(names: Collection[str]) -> dict[str, Words]:
    """What each table holds: `dbo.shop_tblOrders` holds orders if most names begin with shop."""
    split = {name: words(name.rpartition(".")[2]) for name in names}
    glued = {name: _GLUED_TAG.fullmatch(each[0]) for name, each in split.items() if each}
    if sum(map(bool, glued.values())) > max(1, len(split) / 2):
        split |= {name: (match[1], *split[name][1:]) for name, match in glued.items() if match}
    for end in (0, -1):
        ends = Counter(each[end] for each in split.values() if len(each) > 1)
        plain = {stem(each[0]) for each in split.values() if len(each) == 1}
        for word, uses in ends.most_common(1):
            if uses > max(2, 0.7 * len(split)) and stem(word) not in plain:
                split = {name: _without(each, {word}) for name, each in split.items()}
    return {
        name: _without(each, words_for.TABLE_DRESSING | words_for.LINKS)
        for name, each in split.items()
    }


def _without(phrase: Words, noise: Collection[str]) -> Words:
    kept = dict.fromkeys(word for word in phrase if word not in noise and not word.isdigit())
    return tuple(kept) or phrase
