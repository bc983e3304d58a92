"""The diagram on the panel Result, with its options."""

from relnb.export.diagram import diagram_svg
from relnb.model.report import Report
from relnb.widgets.app import App
from relnb.widgets.canvas import Canvas
from relnb.widgets.controls import Notice, column, picker, row, switch

_ORIENTATIONS = {"Right": "LR", "Down": "TB", "Left": "RL", "Up": "BT"}
_MOST_TABLES = 60
"""A larger diagram opens on one table, since the whole is a wall chart."""


class DiagramPanel:
    def __init__(self, app: App) -> None:
        self._report: Report | None = None
        self._names: list[str] = []
        notice = Notice()
        self._keys, self._columns = switch("Show Keys"), switch("Show Columns")
        self._orientation = picker("Orientation", options=list(_ORIENTATIONS.items()))
        self._focus = picker("Focus", options=[("All tables", "")])
        self._canvas = Canvas("table")
        save = notice.button("Save as SVG", lambda: app.download("diagram.svg", self._canvas.svg))
        options = (self._focus, self._orientation, self._keys, self._columns)
        for option in options:
            notice.watch(option, self._draw)
        notice.watch(self._canvas, self._focus_on_picked, "picked")
        self.widget = column(
            row(row(*options), save, classes="toolbar"), notice.widget, self._canvas
        )

    def show(self, report: Report) -> None:
        is_first, self._report = self._report is None, None
        names = sorted((table.name for table in report.tables), key=str.casefold)
        if names != self._names:
            focus = self._focus.value
            if is_first and len(names) > _MOST_TABLES and report.relations:
                focus = report.relations[0].table
            self._names = names
            self._focus.options = [("All tables", ""), *((name, name) for name in names)]
            self._focus.value = focus if focus in names else ""
        self._report = report
        self._draw()

    def _focus_on_picked(self) -> None:
        self._focus.value = self._canvas.picked if self._canvas.picked in self._names else ""

    def _draw(self) -> None:
        if self._report is not None:
            self._canvas.picked = self._focus.value or None
            self._canvas.svg = diagram_svg(
                self._report,
                keys=self._keys.value,
                columns=self._columns.value,
                orientation=self._orientation.value,
                focus=self._focus.value or None,
            )
