"""Ids as they appear in a report: as text, and masked where they are personal data."""

import re
from collections.abc import Mapping, Sequence

import polars as pl

from relnb.model.declarations import Columns
from relnb.verify.values import Values

MASK = "***"
_LONGEST_ID = 100

_PERSONAL_VALUES = re.compile(
    r"""
      [^\s@]@[^\s@]                                                   # e-mail address
    | \b[0-9]{3}-[0-9]{2}-[0-9]{4}\b                                  # US social security number
    | ^\s*\+[0-9][0-9 ()./-]{7,}$                                     # international phone number
    | ^\s*(?:1[ -])?\(?[0-9]{3}\)?[ .-][0-9]{3}[ .-][0-9]{4}\s*$      # North American phone number
    | ^\s*(?:[0-9]{1,3}\.){3}[0-9]{1,3}\s*$                           # IPv4 address
    | ://[^/\s]*:                                                     # URL with a password
    """,
    re.VERBOSE | re.IGNORECASE,
)
_GUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_IBAN = re.compile(r"\b([A-Z]{2})[0-9]{2}(?:[ -]?[A-Z0-9]){10,31}\b")
_IBAN_LENGTHS = {
    15: "NO",
    16: "BE",
    18: "DK FI FO GL NL SD",
    19: "MK SI",
    20: "AT BA EE KZ LT LU MN XK",
    21: "CH HR LI LV",
    22: "BG BH CR DE GB GE IE ME RS VA",
    23: "AE GI IL IQ OM TL",
    24: "AD CZ ES MD PK RO SA SE SK TN VG",
    25: "LY PT ST",
    26: "IS TR",
    27: "FR GR IT MC MR SM",
    28: "AL AZ BY CY DO GT HU LB PL SV",
    29: "BR EG PS QA UA",
    30: "JO KW MU",
    31: "MT SC",
    32: "LC",
    33: "RU",
}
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
    if text and (_is_personal_column(column) or _is_personal(text[: 4 * _LONGEST_ID])):
        return MASK
    return text if len(text) <= _LONGEST_ID else text[:_LONGEST_ID] + "…"


def ids_of(
    columns: Columns, parts: Sequence[pl.Series], refer_to: Mapping[str, str] | None = None
) -> list[dict[str, str]]:
    """For each row, its ids by column. What refers to a personal column is personal too."""
    names = {own: ref for own, ref in (refer_to or {}).items() if _is_personal_column(ref)}
    return [
        {
            name: id_text(names.get(name, name), value)
            for name, value in zip(columns, row, strict=True)
        }
        for row in zip(*(Values(part).text for part in parts), strict=True)
    ]


def _is_personal_column(column: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|\W+", "_", column)
    return bool(_PERSONAL_COLUMNS.search(words.lower()))


def _is_personal(text: str) -> bool:
    text = _GUID.sub("", text)
    return bool(_PERSONAL_VALUES.search(text)) or _holds_iban(text) or _is_card_number(text)


def _holds_iban(text: str) -> bool:
    """By country and length alone: an orphan is often an IBAN with a slip in it."""
    return any(
        match[1] in countries.split() and abs(len(re.sub("[ -]", "", match[0])) - length) <= 1
        for match in _IBAN.finditer(text.upper())
        for length, countries in _IBAN_LENGTHS.items()
    )


def _is_card_number(text: str) -> bool:
    digits = re.sub("[ -]", "", text)
    if not _CARD.fullmatch(digits):
        return False
    luhn = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    return sum(term // 10 + term % 10 for term in luhn) % 10 == 0
