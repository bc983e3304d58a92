"""The JSON report and the NDJSON journal."""

import re
from collections.abc import Sequence

import msgspec

from relnb.model.report import Step

# JSON allows these as they are, but a terminal acts on them and some readers end a line there.
_ACTIVE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def json_text(value: object, *, indent: int = 2) -> str:
    text = msgspec.json.format(msgspec.json.encode(value), indent=indent).decode()
    return _ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + "\n"


def journal_text(journal: Sequence[Step]) -> str:
    return "".join(json_text(step, indent=0) for step in journal)
