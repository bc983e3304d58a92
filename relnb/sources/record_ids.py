"""Salesforce's record ids. Its API gives 18 characters and its reports 15, for the same record."""

import re

import polars as pl

EMPTY_ID = "000000000000000AAA"
_ID = re.compile(r"[0-9A-Za-z]{15}([A-Za-z0-5]{3})?")
_CASE_DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ012345"
"""Each of the last three characters tells which of five others are capitals."""


def is_record_id(text: str) -> bool:
    """Whether this is an id as the API writes it."""
    return bool(_ID.fullmatch(text)) and text == long_id(text)


def long_id(text: str) -> str:
    """The id in 18 characters and its true letter case. What is no id stays as it is."""
    if not _ID.fullmatch(text):
        return text
    short, suffix = text[:15], text[15:].upper()
    if suffix:
        short = "".join(
            letter.upper() if _CASE_DIGITS.index(suffix[n // 5]) >> n % 5 & 1 else letter.lower()
            for n, letter in enumerate(short)
        )
    fives = (short[start : start + 5] for start in (0, 5, 10))
    bits = (sum(letter.isupper() << n for n, letter in enumerate(five)) for five in fives)
    own = "".join(_CASE_DIGITS[number] for number in bits)
    return short + own if suffix in ("", own) else text


def long_ids(column: pl.Series) -> pl.Series:
    """A column of ids in either form as the API would give it."""
    if column.dtype != pl.String:
        return column
    spelled = {text: long_id(text) for text in column.unique().drop_nulls()}
    return column.replace(spelled).replace(EMPTY_ID, None) if spelled else column
