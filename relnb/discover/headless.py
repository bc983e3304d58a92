"""Tables of text whose first row of values was taken for the column names.

Such a name is a row value, which must stay out of the report, and the missing row would give
false orphans. A file of text alone does not show this; the table at the other end does.
"""

import re
from collections.abc import Iterable

import polars as pl

from relnb.discover.coding import code_page
from relnb.discover.survey import Survey
from relnb.discover.weighing import Pairing
from relnb.model.page import Page

_LIKE_A_VALUE = re.compile(r"[\d @]")
"""A plain word may be both: the column `word` refers to a dictionary, which holds "word"."""


def headless_tables(survey: Survey, pairings: Iterable[Pairing]) -> set[str]:
    """The tables with a column whose name is among the values of the column it pairs with."""
    suspects = [
        (own, values)
        for pairing in pairings
        if not pairing.is_named and survey.samples[pairing.place].shape == "text"
        for own, values in (
            (pairing.place, survey.keys[pairing.key].values),
            (pairing.key, survey.samples[pairing.place].values),
        )
        if _LIKE_A_VALUE.search(own.column)
        and survey.profiles[own.table].table.key_origin in (None, "found")
    ]
    if not suspects:
        return set()
    names = pl.DataFrame({"name": [own.column for own, _ in suspects]})
    codes = code_page(Page(names), ("name",))["name"].loose
    return {
        own.table for n, (own, values) in enumerate(suspects) if values.holds(codes[n : n + 1])[0]
    }
