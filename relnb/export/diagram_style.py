"""How verdicts look, in the diagram, the charts and the panels; and text that is safe in SVG."""

import base64
import html
import re
import unicodedata
from typing import NamedTuple

from relnb.model.report import Verdict
from relnb.model.wording import duration

FONT = "Helvetica, Arial, 'Liberation Sans', sans-serif"
INK, MUTED, RULE, PAPER, TINT = "#1f2328", "#656d76", "#c9ced6", "#ffffff", "#f3f5f7"
RED, AMBER, GREEN, TEAL, BLUE, VIOLET, GREY = (
    "#d6403a",
    "#b97a0a",
    "#2a9153",
    "#1b8f9e",
    "#3b7dd8",
    "#8566d0",
    "#858d97",
)
"""Each has a contrast of at least 3 to 1 on both a white and a near-black page."""


class Look(NamedTuple):
    """The mark and the dashes tell verdicts apart where colour cannot."""

    colour: str
    mark: str
    dashes: str


LOOKS: dict[Verdict, Look] = {
    "contradicted": Look(RED, "✕", "none"),
    "not_testable": Look(AMBER, "!", "8 3 2 3"),
    "open": Look(GREY, "?", "2 3"),
    "counted": Look(VIOLET, "#", "10 3"),
    "confirmed": Look(GREEN, "✓", "none"),
    "holds_candidate": Look(TEAL, "≈", "5 3"),
    "skipped": Look(GREY, "–", "1 4"),
}

_IN_THE_DARK = {
    INK: "#e3e6ea",
    MUTED: "#a3abb5",
    RULE: "#4a515a",
    PAPER: "#1b1e22",
    TINT: "#262a30",
}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def svg_text(text: str) -> str:
    """Escape text for an element or an attribute."""
    return html.escape(_NOT_IN_XML.sub("\ufffd", text))


def picture_uri(svg: str) -> str:
    """A drawing as the address of an image, which turns dark where the page around it is."""
    rules = "".join(
        f'[{paint}="{light}"]{{{paint}:{dark}}}'
        for light, dark in _IN_THE_DARK.items()
        for paint in ("fill", "stroke")
    )
    style = f"<style>@media(prefers-color-scheme:dark){{{rules}}}</style>"
    themed = svg.replace(">", f">{style}", 1)
    return "data:image/svg+xml;base64," + base64.b64encode(themed.encode()).decode()


def shortened(text: str, length: int = 40) -> str:
    """Cut the middle out of a long name, since names tend to differ at either end."""
    half = (length - 1) // 2
    return text if len(text) <= length else f"{text[:half]}…{text[-half:]}"


def limit_words(limit: int, seconds: float) -> str:
    """`60 per minute`."""
    spans: dict[float, str] = {60: "minute", 3600: "hour", 86400: "day"}
    return f"{limit:,} per {spans.get(seconds) or duration(seconds)}"


def text_width(text: str, size: float) -> float:
    """A generous guess, which also fits the bold weight of `FONT`."""
    return size * sum(map(_letter_width, text))


def _letter_width(letter: str) -> float:
    if letter in "mwMW@%…" or unicodedata.east_asian_width(letter) in "WF":
        return 1.0
    return 0.36 if letter in "iljtfr.,:' I" else 0.74 if letter.isupper() else 0.62
