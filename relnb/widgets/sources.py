"""The panel Sources: who says that each relation exists, and what to do with candidates."""

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING

import msgspec

from relnb.export.phrases import Fact, web_link
from relnb.model.declarations import Kind, Origin, Relation
from relnb.model.wording import KINDS
from relnb.widgets.cells import RELATION_COLUMNS, Tile, relation_cells
from relnb.widgets.controls import Notice, column, html, markup, row, set_visible, switch
from relnb.widgets.grid import Cell, Column, Grid, Styled
from relnb.widgets.snapshot import Snapshot
from relnb.widgets.statement import StatementForm

if TYPE_CHECKING:
    from relnb.analysis import Analysis

_COLUMNS = (
    *(entry._replace(optional=False) for entry in RELATION_COLUMNS),
    Column("From", "choice", optional=True),
    Column("Score", "number"),
    Column("Choice", "choice"),
)
_MEANINGS: dict[Kind, str] = {
    "enforced": "kept true by the platform",
    "stated": "declared, not enforced",
    "nesting": "a list in its parent",
    "textual": "counted, never judged",
    "candidate": "stated by nobody",
}
_ORIGINS: dict[Origin, str] = {
    "platform": "The platform",
    "schema": "Schema file",
    "statement": "A statement",
    "names": "Names",
    "data": "The data",
    "sql": "Joins in SQL",
}


class SourcesPanel:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._relations: dict[str, Relation] = {}
        self._choices: dict[str, str | None] = {}
        notice = Notice()
        self._kinds, self._detail = html(classes="kinds"), html()
        empty = "No relation is known yet. A read looks for candidates, or add a statement below."
        self._grid = Grid("sources of relations", _COLUMNS, empty=empty, pick="one", height=8)
        self._weak = switch("List weak candidates too")
        self._form = StatementForm(analysis)
        self._buttons = [
            notice.button("Accept", self._on_selected(analysis.accept), icon="check"),
            notice.button("Dismiss", self._on_selected(analysis.dismiss), icon="times"),
            notice.button("Promote", self._on_selected(self._promote), icon="arrow-down"),
        ]
        self._actions = row(*self._buttons)
        notice.watch(self._grid, self._show_selected, "selected")
        notice.watch(self._weak, self._list_relations)
        self.widget = column(
            self._kinds,
            self._grid,
            self._detail,
            row(self._actions, self._weak, classes="toolbar"),
            notice.widget,
            self._form.widget,
        )

    def refresh(self, snapshot: Snapshot) -> None:
        for button in self._buttons:
            button.disabled = snapshot.reading
        self._list_relations()
        self._form.refresh(snapshot)

    def _list_relations(self) -> None:
        known = self._analysis.declarations.relations
        kinds = Counter(relation.kind for relation in known)
        tiles = [Tile(KINDS[k], f"{kinds[k]:,}", hint=hint) for k, hint in _MEANINGS.items()]
        self._kinds.value = markup("tiles", tiles)
        candidates = self._analysis.candidates(weak=self._weak.value)
        self._choices = dict(candidates.select("id", "choice").iter_rows())
        proposed = msgspec.convert(candidates.to_dicts(), list[Relation])
        self._relations = {relation.id: relation for relation in (*proposed, *known)}
        self._grid.show({name: self._cells(r) for name, r in self._relations.items()})
        self._show_selected()

    def _cells(self, relation: Relation) -> list[Cell]:
        score = relation.score
        return [
            *relation_cells(relation),
            _ORIGINS[relation.origin],
            None if score is None else Styled(text=f"{score:.2f}", order=score),
            (self._choices.get(relation.id) or "").capitalize(),
        ]

    def _show_selected(self) -> None:
        relation = self._relations.get(self._grid.selected or "")
        set_visible(self._actions, relation and relation.id in self._choices)
        self._detail.value = _detail(relation) if relation else ""

    def _on_selected(self, action: Callable[[str], object]) -> Callable[[], object]:
        return lambda: self._grid.selected and action(self._grid.selected)

    def _promote(self, relation_id: str) -> None:
        self._form.fill(self._relations[relation_id])


def _detail(relation: Relation) -> str:
    facts = {
        "From": [_ORIGINS[relation.origin]],
        "Score": [] if relation.score is None else [f"{relation.score:.2f} of 1"],
        "Reasons": list(relation.reasons),
        "Quote": [" ".join(relation.quote.split())] if relation.quote else [],
        "Link": [relation.link] if relation.link else [],
    }
    return markup(
        "evidence",
        relation.id,
        Styled(text=KINDS[relation.kind]),
        _MEANINGS[relation.kind],
        [Fact(label, tuple(lines)) for label, lines in facts.items() if lines],
        web_link(relation.link),
    )
