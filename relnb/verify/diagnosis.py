"""Likely causes of a relation's orphans, with counts. They never change a verdict."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from relnb.model.counts import Cause, Finding
from relnb.model.declarations import Relation, Target
from relnb.model.wording import counted
from relnb.verify.domain import blanked
from relnb.verify.index import Referenced
from relnb.verify.keys import KeyStore
from relnb.verify.near_misses import near_misses
from relnb.verify.offenders import Offenders
from relnb.verify.values import Values

_WOULD_MATCH: dict[Cause, str] = {
    "trimming": "would match after trimming spaces",
    "letter_case": "would match if letter case were ignored",
    "leading_zeros": "would match if leading zeros were ignored",
    "combined": "would match after trimming, ignoring case and ignoring leading zeros together",
    "spelling": (
        "would match in another spelling: with or without separators, a date as a number, "
        "or accents in another Unicode form"
    ),
    "rounded": "may have lost digits: a spreadsheet rounds long ids to 15 of them",
}
_WORDS = ["n/a", "#n/a", "na", "nan", "none", "null", "nil", "unknown", "undefined", "tbd"]
_SENTINELS = {
    *["0", "-1", "-2", "-9", "-99", "-999", "-9999", "-", "--", "?", " ", "\\N", "N/A"],
    *["0000-00-00", "0001-01-01", "1753-01-01", "1899-12-30", "1900-01-01", "9999-12-31"],
    *(spelled(word) for word in _WORDS for spelled in (str.lower, str.upper, str.title)),
    "NaN",
}
_NINES = {"9" * digits for digits in range(3, 13)}
_SAMPLE = 64


@dataclass(frozen=True)
class Elsewhere:
    """A key in which orphans may turn up."""

    cause: Cause
    name: str
    key: Referenced


class Diagnosis:
    """Of the orphans as they stand. Each part is worked out once, when it is first asked for."""

    def __init__(self, offenders: Offenders, targets: Iterable[Referenced]) -> None:
        self._offenders = offenders
        self._targets = list(targets)
        self._found_in: dict[Referenced, int] = {}

    def findings(self, relation: Relation, elsewhere: Iterable[Elsewhere]) -> tuple[Finding, ...]:
        explained, sentinels, above = self._own
        findings = [_finding(cause, explained[cause], text) for cause, text in _WOULD_MATCH.items()]
        # A candidate's column may hold anything, so not even its placeholders are quoted.
        named = f" ({', '.join(map(repr, sorted(sentinels)))})" if relation.declared else ""
        text = f"may stand for no value: a placeholder{named} that {relation.ref_table} lacks"
        findings.append(_finding("sentinel", explained["sentinel"], text))
        text = f"above the largest key in {relation.ref_table}, as if that was extracted earlier"
        findings.append(_finding("above_largest", above, text))
        found = [
            _finding(place.cause, self._rows_in(place.key), f"can be found in {place.name}")
            for place in elsewhere
        ]
        findings += sorted(found, key=lambda finding: -finding.rows)[:3]
        return tuple(sorted((f for f in findings if f.rows), key=lambda finding: -finding.rows))

    @cached_property
    def _own(self) -> tuple[Counter[Cause], set[str], int]:
        explained: Counter[Cause] = Counter()
        placeholders = [self._placeholders(at) for at in range(len(self._targets[0].domains))]
        rest, all_above = 0, True
        for group in self._offenders.values():
            rows, orphans = group["rows"].to_numpy(), group.drop("rows")
            unexplained = np.ones(len(rows), np.bool_)
            causes = [pair for target in self._targets for pair in near_misses(orphans, target)]
            for part, spellings in zip(orphans, placeholders, strict=True):
                if spellings:
                    causes.append(("sentinel", blanked(part, spellings).is_null().to_numpy()))
            for cause, marks in causes:
                explained[cause] += int(rows[marks & unexplained].sum())
                unexplained &= ~marks
            rest += int(rows[unexplained].sum())
            all_above = all_above and all(
                _lie_above(orphans.filter(unexplained), target) for target in self._targets
            )
        return explained, set().union(*placeholders), rest if all_above else 0

    def _placeholders(self, place: int) -> set[str]:
        """Those among the orphans in one column. 999 is none if it merely follows 998."""
        before = {nines: nines[:-1] + "8" for nines in _NINES}
        seen = self._offenders.spellings(place, {*_SENTINELS, *_NINES, *before.values()})
        return {
            spelling
            for spelling in seen - set(before.values())
            if before.get(spelling) not in seen
            and not self._targets[0].holds_spelling(place, spelling)
        }

    def _rows_in(self, key: Referenced) -> int:
        if key not in self._found_in:
            self._found_in[key] = sum(_rows_held(group, key) for group in self._offenders.values())
        return self._found_in[key]


def could_be_meant(relation: Relation, target: KeyStore, name: Target, other: KeyStore) -> bool:
    """Whether it would mean something if orphans turned up in the key `other`.

    Ids that count up from 1 turn up in every table. Such a key has to carry the same telling
    name, or to lie beside the referenced one as an archive's does.
    """
    kinds = target.kinds
    if kinds != other.kinds or name in relation.targets:
        return False
    if name == Target(relation.table, relation.columns):
        return False
    if set(kinds) - {"integer", "date"}:
        return True
    if not (other.bounds and target.bounds):
        return False
    (low, high), (own_low, own_high) = other.bounds, target.bounds
    if kinds == ["integer"] and int(high) - int(low) > 10_000 * other.spool.rows:
        return True
    folded = [column.casefold() for column in name.columns]
    same_name = folded == [column.casefold() for column in relation.ref_columns]
    return same_name and (folded != ["id"] or low > own_high or high < own_low)


def _finding(cause: Cause, rows: int, text: str) -> Finding:
    if cause == "above_largest":
        text = f"{'lies' if rows == 1 else 'all lie'} {text}"
    return Finding(cause=cause, rows=rows, text=f"{counted(rows, 'orphan')} {text}")


def _rows_held(orphans: pl.DataFrame, key: Referenced) -> int:
    values = orphans.drop("rows")
    if key.index and not key.holds(values.gather_every(values.height // _SAMPLE + 1)).any():
        return 0
    return int(orphans["rows"].to_numpy()[key.holds(values)].sum())


def _lie_above(orphans: pl.DataFrame, target: Referenced) -> bool:
    if orphans.is_empty():
        return True
    kind, values = target.domains[0].kind, Values(orphans.to_series())
    if orphans.width > 1 or kind in ("guid", "number") or not target.store.bounds:
        return False
    largest = target.store.bounds[1]
    if kind == "integer":
        return not len(values.parsed.others) and bool(values.parsed.numbers.min() > largest)
    # Text counts up too, where it is a date or a running number such as INV-0042.
    shape = pl.Series([largest]).str.replace_all("[0-9]", "0").item()
    return (
        "0" in shape
        and bool((values.text > largest).all())
        and bool((values.text.str.replace_all("[0-9]", "0") == shape).all())
    )
