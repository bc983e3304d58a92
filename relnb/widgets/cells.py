"""How the report's values appear in grids and tiles."""

from typing import NamedTuple

from relnb.export.diagram_style import AMBER, BLUE, GREEN, GREY, LOOKS, RED
from relnb.export.phrases import (
    count_words,
    printable,
    table_verdict_words,
    verdict_words,
    was_counted,
)
from relnb.model.declarations import Relation, Target
from relnb.model.report import KeyVerdict, RelationResult, State, TableResult
from relnb.model.wording import KINDS, STATES, VERDICTS, duration
from relnb.widgets.grid import Cell, Column, Styled

RELATION_COLUMNS = (
    Column("Columns"),
    Column("Refer to"),
    Column("Kind", "choice", optional=True),
)

_STATE_LOOKS: dict[State, tuple[str, str]] = {
    "failed": (RED, "✕"),
    "reading": (BLUE, "›"),
    "waiting": (GREY, "·"),
    "complete": (GREEN, "✓"),
    "not_needed": (GREY, "–"),
}
_KEY_LOOKS: dict[KeyVerdict, tuple[str, str]] = {
    "not_unique": (RED, "✕"),
    "not_filled": (RED, "✕"),
    "doubtful": (AMBER, "!"),
    "unique": (GREEN, "✓"),
    "not_read": (GREY, "?"),
    "no_key": (GREY, "–"),
}


class Tile(NamedTuple):
    label: str
    value: str
    colour: str | None = None
    hint: str = ""


def relation_cells(relation: Relation) -> list[Cell]:
    """The cells under `RELATION_COLUMNS`."""
    own = str(Target(relation.table, relation.columns))
    if relation.where:
        own += f" where {relation.where}"
    targets = "not " * relation.must_not_match + " or ".join(map(str, relation.targets))
    return [printable(own), printable(targets), KINDS[relation.kind]]


def verdict_cell(result: RelationResult) -> Styled:
    look = LOOKS[result.verdict]
    order = list(VERDICTS).index(result.verdict)
    return Styled(text=verdict_words(result), colour=look.colour, mark=look.mark, order=order)


def count_cell(result: RelationResult, number: int, *, fault: bool = False) -> Cell:
    if not was_counted(result):
        return None
    cell = Styled(text=count_words(result, number), order=number)
    if fault and number and result.verdict == "contradicted":
        cell["colour"] = RED
    return cell


def key_cell(table: TableResult) -> Styled:
    failed = table.state == "failed"
    colour, mark = _STATE_LOOKS["failed"] if failed else _KEY_LOOKS[table.key_verdict]
    order = -1 if failed else list(_KEY_LOOKS).index(table.key_verdict)
    return Styled(text=table_verdict_words(table), colour=colour, mark=mark, order=order)


def state_cell(state: State) -> Styled:
    colour, mark = _STATE_LOOKS[state]
    return Styled(text=STATES[state], colour=colour, mark=mark, order=list(STATES).index(state))


def bar_cell(part: float | None, state: State) -> Styled:
    text = "" if part is None else f"{int(part * 100)} %"
    return Styled(text=text, bar=part, order=part or 0, colour=_STATE_LOOKS[state][0])


def time_cell(seconds: float) -> Styled:
    return Styled(text=duration(seconds), order=seconds)
