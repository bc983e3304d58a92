"""Ids as they appear in a report: as text, and masked where they are personal data."""

import re
from collections.abc import Sequence

import polars as pl

from relnb.model.declarations import Columns
from relnb.verify.values import Values

MASK = "***"
_LONGEST_ID = 100

_PERSONAL_VALUES = re.compile(
    r"""
      [^\s@]@[^\s@]                                                   # e-mail address
    | \b[a-z]{2}[0-9]{2}(?:[ -]?[a-z0-9]{4}){2,7}(?:[ -]?[a-z0-9]{1,4})\b  # IBAN
    | \b[0-9]{3}-[0-9]{2}-[0-9]{4}\b                                  # US social security number
    | ^\s*\+[0-9][0-9 ()./-]{7,}$                                     # international phone number
    | ^\s*(?:1[ -])?\(?[0-9]{3}\)?[ .-][0-9]{3}[ .-][0-9]{4}\s*$      # North American phone number
    | ^\s*(?:[0-9]{1,3}\.){3}[0-9]{1,3}\s*$                           # IPv4 address
    | ://[^/\s]*:                                                     # URL with a password
    """,
    re.VERBOSE | re.IGNORECASE,
)
_GUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_CARD = re.compile(r"3[47][0-9]{13}|(?:4[0-9]|5[1-5]|2[2-7]|6[05])[0-9]{14}")
_PERSONAL_COLUMNS = re.compile(
    r"""(?:^|_)(?:
        e?_?mail(?:_?address)? | iban | ssn | bsn | nino | cpf | dob | ip_?address
      | (?:tele|cell|mobile)?_?phone | mobile | msisdn | fax | passport | password | passwd
      | (?:social_?security|national_?(?:id|insurance)|tax_?id|bank_?account|credit_?card)
      | card_?(?:number|no|nr) | drivers?_?licen[cs]e | birth_?(?:date|day) | date_?of_?birth
      | (?:first|last|full|sur|given|family|user)_?name | secret | token | api_?key
    )(?:_?(?:number|num|no|nr))?_?[0-9]*$""",
    re.VERBOSE,
)


def id_text(column: str, value: object) -> str:
    """An id as text. Personal data is masked, whether the value or its column's name shows it."""
    text = "" if value is None else str(value)
    if text and (_is_personal_column(column) or _is_personal(text)):
        return MASK
    return text if len(text) <= _LONGEST_ID else text[:_LONGEST_ID] + "…"


def ids_of(columns: Columns, parts: Sequence[pl.Series]) -> list[dict[str, str]]:
    """For each row, its ids by column."""
    return [
        {column: id_text(column, value) for column, value in zip(columns, row, strict=True)}
        for row in zip(*(Values(part).text for part in parts), strict=True)
    ]


def _is_personal_column(column: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|\W+", "_", column)
    return bool(_PERSONAL_COLUMNS.search(words.lower()))


def _is_personal(text: str) -> bool:
    return bool(_PERSONAL_VALUES.search(_GUID.sub("", text))) or _is_card_number(text)


def _is_card_number(text: str) -> bool:
    digits = re.sub("[ -]", "", text)
    if not _CARD.fullmatch(digits):
        return False
    luhn = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    return sum(term // 10 + term % 10 for term in luhn) % 10 == 0
