"""The column graph of SQL lineage, in which a click follows a column."""

from functools import partial
from html import escape

from relnb.export.diagram_style import picture_uri
from relnb.export.lineage_graph import Drawing, lineage_graph
from relnb.export.phrases import printable
from relnb.lineage import Lineage
from relnb.lineage.graph import KINDS
from relnb.widgets.app import App
from relnb.widgets.canvas import Canvas
from relnb.widgets.controls import (
    Notice,
    column,
    html,
    markup,
    row,
    set_visible,
    switch,
    text_field,
)
from relnb.widgets.grid import Column, Grid

_MOST_PROBLEMS = 10
_MOST_ROWS = 2000
_DOWNLOADS = {
    "JSON": ("json", "lineage.json"),
    "XML": ("xml", "lineage.xml"),
    "OpenLineage": ("openlineage", "openlineage.json"),
}
_COLUMNS = [
    Column("Direction", "choice"),
    Column("Source"),
    Column("Target"),
    Column("Kind", "choice"),
    Column("Ambiguous", "choice"),
]


class LineageView:
    def __init__(self, lineage: Lineage, focus: str | None = None) -> None:
        self._lineage = lineage
        self._notice = notice = Notice()
        self._canvas = Canvas("column")
        self._follow = text_field("Follow", placeholder="table.column", continuous_update=False)
        self._kinds = {kind: switch(kind, value=True, tooltip=KINDS[kind]) for kind in KINDS}
        self._steps = switch("CTEs and subqueries")
        self._hint = html()
        self._grid = Grid("Chains", _COLUMNS, empty="Nothing comes before or after it.", height=8)
        self._chains = column(self._grid)
        downloads = [
            notice.button(label, partial(self._download, *file), icon="download")
            for label, file in _DOWNLOADS.items()
        ]
        tone = "good" if lineage.complete else "warning"
        self._app = App(
            html(markup("banner", tone, lineage.summary) + markup("hints", self._problems())),
            row(self._follow, *self._kinds.values(), self._steps),
            notice.widget,
            self._canvas,
            self._hint,
            self._chains,
            row(*downloads, classes="footer"),
        )
        self._canvas.picked = self._follow.value = focus or ""
        self._drawing = self._draw()
        notice.watch(self._canvas, self._clicked, "picked")
        for control in [self._follow, *self._kinds.values(), self._steps]:
            notice.watch(control, self._changed)

    def show(self) -> None:
        self._app.show(*self._saved())

    def _clicked(self) -> None:
        self._follow.value = self._canvas.picked or ""

    def _changed(self) -> None:
        self._notice.say("")
        self._canvas.picked = self._follow.value or None
        self._drawing = self._draw()
        self._app.update_saved(*self._saved())

    def _draw(self) -> Drawing:
        lineage, focus = self._lineage, self._follow.value.strip()
        kinds = [kind for kind, control in self._kinds.items() if control.value]
        drawing = lineage_graph(lineage, focus=focus, kinds=kinds, steps=self._steps.value)
        self._canvas.svg = drawing.svg
        hints = [drawing.note]
        if focus:
            sides = {"upstream": lineage.upstream, "downstream": lineage.downstream}
            rows = [
                (side, *chain, "yes" if ambiguous else "")
                for side, ask in sides.items()
                for *chain, ambiguous in ask(focus, kinds).iter_rows()
            ]
            self._grid.show({str(i): cells for i, cells in enumerate(rows[:_MOST_ROWS])})
            if len(rows) > _MOST_ROWS:
                hints.append(f"The list holds the first {_MOST_ROWS:,} of {len(rows):,} chains.")
        set_visible(self._chains, focus)
        self._hint.value = markup("hints", filter(None, hints))
        return drawing

    def _problems(self) -> list[str]:
        faults = self._lineage.faults
        more = len(faults) - _MOST_PROBLEMS
        listed = [str(fault) for fault in faults[:_MOST_PROBLEMS]]
        return [*listed, f"and {more:,} more, in .problems"] if more > 0 else listed

    def _saved(self) -> tuple[str, str]:
        """The graph as an image, which an untrusted notebook keeps too; and the text beside it."""
        lines = [self._lineage.summary, *self._problems(), self._drawing.note]
        lines = [printable(line) for line in lines if line]
        fragment = "".join(f"<div>{escape(line)}</div>" for line in lines) + (
            f'<img alt="Column lineage" src="{picture_uri(self._drawing.svg)}" '
            'style="max-width:100%;margin-top:8px;border-radius:6px">'
        )
        return fragment, "\n".join(lines)

    def _download(self, format: str, name: str) -> None:
        self._app.download(name, self._lineage.export(format))
