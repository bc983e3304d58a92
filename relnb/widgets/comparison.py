"""Compares the analysis with an earlier one, on the panel Result."""

from pathlib import Path
from typing import TYPE_CHECKING

from relnb.errors import SettingError
from relnb.widgets.controls import Notice, column, html, markup, row, text_field

if TYPE_CHECKING:
    from relnb.analysis import Analysis

_HINT = "Shows what is newly contradicted, what was repaired and which counts moved."


class ComparisonPanel:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        notice = Notice()
        self._file = text_field("Earlier analysis", placeholder="a saved analysis or JSON report")
        self._changes = html()
        controls = row(self._file, notice.button("Compare", self._compare), classes="wide")
        self.widget = column(controls, notice.widget, self._changes)

    def clear(self) -> None:
        """A comparison is about one state of the analysis, and goes with it."""
        self._changes.value = markup("hints", [_HINT])

    def _compare(self) -> None:
        self.clear()
        name = self._file.value.strip()
        if not name:
            raise SettingError("Give the path of the earlier analysis.")
        self._changes.value = self._analysis.compare(Path(name).expanduser())._repr_html_()
