"""Give the pages of a table's sources one set of columns and types."""

import os
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import polars as pl

from relnb.catalog import column_types as types
from relnb.catalog.column_types import Spelling, blanked, converted, type_name
from relnb.catalog.definitions import Definition
from relnb.catalog.feeds import Feed
from relnb.errors import CatalogError
from relnb.model.page import Page
from relnb.verify import dates
from relnb.verify.values import without_trailing_zeros

_WORTH_THREADS = 50_000
_HINTS = {
    "date": "Give the source a date_format, or the column the type timestamp or string.",
    "timestamp": "Give the source a date_format, or the column the type string.",
    "integer": "Mend the value, or give the column the type long, double or string.",
    "long": "Mend the value, or give the column the type double or string.",
    "double": "Mend the value, or give the source its thousands or decimal separator.",
}


class ReadAsText(Exception):
    """Columns that were taken for numbers or dates are text, and their spelling is lost."""

    def __init__(self, columns: Collection[str]) -> None:
        self.columns = set(columns)


class Fitter:
    """Follows the types of a table as its pages go by. A type that is not declared may widen."""

    def __init__(
        self,
        definition: Definition,
        *,
        as_text: Collection[str] = (),
        loaded: Mapping[str, pl.DataType] | None = None,
    ) -> None:
        """`loaded` holds the types of the table that the pages are changes to."""
        self._definition, self._as_text, self._loaded = definition, as_text, loaded or {}
        self.schema: dict[str, pl.DataType] = dict(self._loaded)
        self.null_values: set[str] = set()
        self.notes: dict[str, None] = {}
        self._respelled: set[str] = set()
        self._day_orders: dict[tuple[str, str], dates.Order | None] = {}

    def typed(self, page: Page, feed: Feed, rows_before: int) -> pl.DataFrame:
        """The page, whose columns have the table's names, with each in its type so far."""
        spellings = self._definition.null_values
        spellings = page.null_values if spellings is None else spellings
        self.null_values.update(spellings)

        def fitted(values: pl.Series) -> pl.Series:
            is_loose = bool(page.null_values) or feed.is_loose(values)
            return self._fitted(values, feed, rows_before, spellings, is_loose)

        if page.frame.height < _WORTH_THREADS:
            columns = list(map(fitted, page.frame))
        else:
            with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
                columns = list(pool.map(fitted, page.frame))
        for values in columns:
            known = self.schema.get(values.name, pl.Null())
            self.schema[values.name] = types.common_type(known, values.dtype)
        if lost := [name for name in self._respelled if self.schema[name] == pl.String]:
            raise ReadAsText(lost)
        return pl.DataFrame(columns)

    def conformed(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Rows that were typed earlier, with all the columns and types known by now."""
        if list(frame.schema.items()) == list(self.schema.items()):
            return frame
        columns = []
        for name, dtype in self.schema.items():
            values = frame.get_column(name, default=pl.Series(name).clear(frame.height))
            wider = converted(values, dtype, Spelling())
            is_rounded = (
                dtype.is_float()
                and (values.dtype.is_integer() or values.dtype.is_decimal())
                and (wider.abs() >= types.EXACT_IN_A_DOUBLE).any()
            )
            if is_rounded or wider.null_count() > values.null_count():
                raise ReadAsText([name])
            columns.append(wider)
        return pl.DataFrame(columns)

    def _fitted(
        self, values: pl.Series, feed: Feed, rows: int, spellings: Collection[str], is_loose: bool
    ) -> pl.Series:
        name, spelling = values.name, feed.spelling
        known = self.schema.get(name, pl.Null())
        dtype = self._definition.declared_type(name)
        if dtype is None and (name in self._as_text or known == pl.String):
            dtype = pl.String()
        if dtype == pl.String:
            return converted(values, dtype, spelling)
        if values.dtype.is_float():
            values = values.fill_nan(None)
        given = values
        if values.dtype == pl.String:
            values = _without_empties(values, spellings)
            spelling = replace(spelling, day_order=self._day_order(values, feed))
        if dtype == pl.Null and values.count():
            self.notes[f"The column {name!r} has the type null, so its values are dropped."] = None
        if dtype is not None:
            return self._declared(values, dtype, spelling, feed, rows)
        if not values.count() and (is_loose or values.dtype == pl.String):
            if given.count():  # NA and its like may still turn out to be text.
                if self._definition.is_compared(name) and not self._loaded:
                    return given
                self._respelled.add(name)
            return converted(values, pl.Null(), spelling)
        typed = given
        if values.dtype == pl.String and is_loose:
            typed = self._guessed(values, spelling, feed)
            if typed.dtype == pl.String:
                typed = given
            elif values is not given or not typed.dtype.is_integer() or spelling.thousands:
                self._respelled.add(name)
        loaded = self._loaded.get(name, pl.Null())
        if loaded != pl.Null and types.common_type(loaded, typed.dtype) == pl.String:
            return self._change(values, typed, loaded, spelling, feed, rows)
        return typed

    def _guessed(self, text: pl.Series, spelling: Spelling, feed: Feed) -> pl.Series:
        compared = self._definition.is_compared(text.name)
        if compared and self._loaded.get(text.name, pl.Null()).is_integer():
            text = text if spelling.thousands else without_trailing_zeros(text)
        typed = types.guessed(text, spelling, compared=compared)
        is_new = self.schema.get(text.name, pl.Null()) == pl.Null
        if is_new and typed.dtype.is_float() and types.may_be_thousands(text, spelling):
            self.notes[
                f"The column {text.name!r} of {feed.label} stays text, as its points may mark "
                "thousands. Give the source its thousands or decimal separator."
            ] = None
            return text
        if typed.dtype == pl.String and text.drop_nulls().head(100).str.contains(dates.ANY).all():
            self.notes[
                f"The column {text.name!r} of {feed.label} stays text, as not all of it reads as "
                "dates in one way. Give the source a date_format, and the column the type date."
            ] = None
        return typed

    def _change(
        self,
        values: pl.Series,
        typed: pl.Series,
        loaded: pl.DataType,
        spelling: Spelling,
        feed: Feed,
        rows: int,
    ) -> pl.Series:
        """Changes keep to the loaded type, except that `007` and `A7` make ids into text."""
        if loaded.is_integer() and typed.dtype == pl.String:
            is_id = self._definition.is_compared(values.name)
            if is_id or values.str.contains("^[0-9]+$").all():
                return typed
        return self._declared(values, loaded, spelling, feed, rows)

    def _declared(
        self, values: pl.Series, dtype: pl.DataType, spelling: Spelling, feed: Feed, rows: int
    ) -> pl.Series:
        typed = converted(values, dtype, spelling)
        if dtype == pl.Null or typed.null_count() == values.null_count():
            return typed
        misfits = typed.is_null() & values.is_not_null()
        if values.dtype == pl.String:
            misfits &= values.str.strip_chars() != ""
        if not len(places := misfits.arg_true()):
            return typed
        name = type_name(dtype)
        more = f", nor do {len(places) - 1:,} more near it" if len(places) > 1 else ""
        raise CatalogError(
            f"{feed.row(rows + places[0])}, column {values.name!r}: the value does not fit the "
            f"type {name}{more}. {_HINTS.get(name, 'Mend the value, or choose another type.')}"
        )

    def _day_order(self, text: pl.Series, feed: Feed) -> dates.Order | None:
        """What earlier pages have shown, for a later one that holds only days up to the 12th."""
        place = feed.label, text.name
        if place not in self._day_orders:
            is_dated = text.head(20).str.contains(dates.NEEDS_ORDER).any()
            seen = text.unique() if is_dated and not feed.spelling.date_format else None
            self._day_orders[place] = None if seen is None else dates.Style().seeing(seen).order
        return self._day_orders[place]


def _without_empties(text: pl.Series, spellings: Collection[str]) -> pl.Series:
    """Comparing the least and greatest text first spares a column of numbers the search."""
    least, greatest = text.min(), text.max()
    if not (isinstance(least, str) and isinstance(greatest, str)):
        return text
    inside = [spelling for spelling in ("", *spellings) if least <= spelling <= greatest]
    return blanked(text, inside) if inside else text
