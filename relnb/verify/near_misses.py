"""Orphans that would match if they were written a little differently."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import polars as pl

from relnb.model.counts import Cause
from relnb.verify.domain import Domain
from relnb.verify.index import Referenced
from relnb.verify.threads import in_threads
from relnb.verify.values import GUID, Mask, Values, frame_of, per_distinct

Loosening = Callable[[pl.Series, Domain], pl.Series]

_SPREADSHEET_DIGITS = 15
_EXPONENT = r"^-?[0-9]([.,][0-9]+)?[eE]\+?[0-9]{2}$"
_THOUSANDS = (r"(?-u:\b)[,.'\s]([0-9]{3})(?-u:\b)", "${1}")
_SERIAL_DAYS_BEFORE_1970 = 25_569
_RESPELLINGS = {
    "text": [_THOUSANDS],
    "integer": [(r"^['+]|[.,]0{1,2}$", ""), _THOUSANDS],
    "number": [(r"^['+]", ""), (",", ".")],
    "date": [(r"^([0-9]{4})([0-9]{2})([0-9]{2})$", "${1}-${2}-${3}")],
    "guid": [("[-{}]", ""), ("^(.{8})(.{4})(.{4})(.{4})(.{12})$", "${1}-${2}-${3}-${4}-${5}")],
}


def _trimmed(text: pl.Series, _: Domain) -> pl.Series:
    return text.str.strip_chars()


def _in_lower_case(text: pl.Series, _: Domain) -> pl.Series:
    return text.str.to_lowercase()


def _without_leading_zeros(text: pl.Series, domain: Domain) -> pl.Series:
    if domain.kind == "text":
        return text.str.strip_chars_start("0")
    return text if domain.kind in ("guid", "date") else text.str.replace("^0+([0-9])", "${1}")


def _combined(text: pl.Series, domain: Domain) -> pl.Series:
    return _without_leading_zeros(_in_lower_case(_trimmed(text, domain), domain), domain)


def _respelled(text: pl.Series, domain: Domain) -> pl.Series:
    text = _combined(text, domain)
    for pattern, replacement in _RESPELLINGS.get(domain.kind, ()):
        text = text.str.replace_all(pattern, replacement)
    is_ascii = text.str.len_bytes().equals(text.str.len_chars())
    return text if is_ascii else text.str.normalize("NFKC")


def _as_other_date(text: pl.Series, domain: Domain) -> pl.Series:
    """A date as a spreadsheet's serial number, or the other way round."""
    if domain.kind == "integer":
        days = text.str.to_date("%Y-%m-%d", strict=False).cast(pl.Int64)
        other = days + _SERIAL_DAYS_BEFORE_1970
    elif domain.kind == "date":
        days = text.str.extract("^([0-9]{5})$").cast(pl.Int32) - _SERIAL_DAYS_BEFORE_1970
        other = days.cast(pl.Date)
    else:
        return text
    return other.cast(pl.String).zip_with(other.is_not_null(), text)


def _as_date_key(text: pl.Series, domain: Domain) -> pl.Series:
    """A date as a warehouse's key, such as 20240131."""
    iso = r"^([0-9]{4})-([0-9]{2})-([0-9]{2})$"
    return text.str.replace(iso, "${1}${2}${3}") if domain.kind == "integer" else text


_LOOSENINGS: list[tuple[Cause, Loosening]] = [
    ("trimming", _trimmed),
    ("letter_case", _in_lower_case),
    ("leading_zeros", _without_leading_zeros),
    ("combined", _combined),
    ("spelling", _respelled),
    ("spelling", _as_other_date),
    ("spelling", _as_date_key),
]


def near_misses(orphans: pl.DataFrame, target: Referenced) -> Iterator[tuple[Cause, Mask]]:
    """For each cause, the orphans that it would explain; the narrowest causes come first."""
    domains = target.domains
    places = np.flatnonzero(_oddly_written(orphans, domains))
    if len(places) and target.store.spool.rows:
        suspects = orphans[places]
        holds = _holds(target, suspects)
        for cause, loosening in _LOOSENINGS:
            explained = np.zeros(orphans.height, np.bool_)
            explained[places] = holds(loosening)
            yield cause, explained
    if orphans.width == 1 and domains[0].kind in ("integer", "number", "text"):
        yield "rounded", _rounded(Values(orphans.to_series()), target)


def among(rows: pl.DataFrame, others: pl.DataFrame) -> Mask:
    marked = others.unique().with_columns(found=True)
    found = rows.join(marked, on=rows.columns, how="left", maintain_order="left")["found"]
    return found.is_not_null().to_numpy()


def _oddly_written(orphans: pl.DataFrame, domains: Sequence[Domain]) -> Mask:
    """A well-formed integer or GUID is not a misspelling of another."""
    odd = np.zeros(orphans.height, np.bool_)
    for part, domain in zip(orphans, domains, strict=True):
        if domain.kind == "integer":
            odd[Values(part).parsed.others] = True
        elif domain.kind == "guid" and part.dtype == pl.String:
            odd |= ((part.str.len_bytes() != 36) | ~part.str.contains(GUID)).to_numpy()
        else:
            odd[:] = True
    return odd


def _loosened(rows: pl.DataFrame, domains: Sequence[Domain], loosening: Loosening) -> pl.DataFrame:
    def loosened(part: pl.Series, domain: Domain) -> pl.Series:
        def respell(values: pl.Series) -> pl.Series:
            return loosening(Values(values).text, domain)

        return per_distinct(part, respell) if len(domains) > 1 else respell(part)

    return frame_of(map(loosened, rows, domains, strict=True))


def _holds(target: Referenced, suspects: pl.DataFrame) -> Callable[[Loosening], Mask]:
    """Text keys have to be loosened as well; others are in their loosest form already."""
    domains = target.domains

    def by_index(loosening: Loosening) -> Mask:
        loosened = _loosened(suspects, domains, loosening)
        if loosened.equals(suspects):
            return np.zeros(suspects.height, np.bool_)
        return target.holds(target.read(loosened))

    if all(domain.kind != "text" for domain in domains):
        return by_index
    loosest = _loosened(suspects, domains, _respelled)

    def close_ones(chunk: pl.DataFrame) -> pl.DataFrame:
        return chunk.filter(among(_loosened(chunk, domains, _respelled), loosest))

    is_large = target.store.spool.is_large
    close = pl.concat(in_threads(close_ones, target.chunks(), worthwhile=is_large))

    def by_text(loosening: Loosening) -> Mask:
        if close.is_empty():
            return np.zeros(suspects.height, np.bool_)
        return among(_loosened(suspects, domains, loosening), _loosened(close, domains, loosening))

    return by_text


def _rounded(orphans: Values, target: Referenced) -> Mask:
    """Ids in the form `1.23E+15`, or equal to a key in the digits that a spreadsheet keeps."""
    rounded = np.zeros(len(orphans), np.bool_)
    if orphans.raw.dtype == pl.String:
        rounded |= orphans.raw.str.contains(_EXPONENT).to_numpy()
    first_keys = next(target.chunks(), pl.DataFrame({"0": []})).to_series()
    if not (_look_rounded(orphans.raw) or _look_rounded(first_keys)):
        return rounded
    ids = _long_numbers(orphans.raw)
    for chunk in target.chunks():
        keys = np.sort(_long_numbers(chunk.to_series()))
        above = np.searchsorted(keys, ids)
        for nearest in (above - 1, above) if len(keys) else ():
            rounded |= np.isclose(ids, keys.take(nearest, mode="clip"), rtol=1e-14, atol=0)
    return rounded


def _long_numbers(ids: pl.Series) -> np.ndarray[tuple[int], np.dtype[np.float64]]:
    numbers = ids.cast(pl.Float64, strict=False)
    return numbers.set(numbers.abs() < 10.0**_SPREADSHEET_DIGITS, None).to_numpy()


def _look_rounded(ids: pl.Series) -> bool:
    sample = Values(ids.head(200)).text
    long = [text for text in sample if _SPREADSHEET_DIGITS < len(text) < 40 and text.isdecimal()]
    lost = [not text[_SPREADSHEET_DIGITS:].strip("0") or float(text) == int(text) for text in long]
    return 2 * sum(lost) > len(lost)
