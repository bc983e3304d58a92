"""Keeps the panels and the saved view of an analysis current, whoever changes it."""

import threading
import time
from typing import TYPE_CHECKING

from IPython.core.getipython import get_ipython

from relnb.export import render
from relnb.model.report import Report
from relnb.widgets.analysis_view import AnalysisView
lazy from relnb.export.html import report_fragment

if TYPE_CHECKING:
    from relnb.analysis import Analysis

_TICK_SECONDS = 0.3
_SAVED_VIEW_SECONDS = 10
_REST = 30
"""The panels rest this many times as long as they worked, which leaves a read its speed."""

_followers: dict[int, Follower] = {}


def follower_of(analysis: Analysis) -> Follower:
    if id(analysis) not in _followers:
        _followers[id(analysis)] = Follower(analysis, AnalysisView(analysis))
    return _followers[id(analysis)]


class Follower:
    """Updates the widgets at once, and leaves what is slow to a thread that ends when idle."""

    def __init__(self, analysis: Analysis, view: AnalysisView) -> None:
        self._analysis, self._view = analysis, view
        self._saved: Report | None = None
        self._saving = threading.Lock()
        self._starting = threading.Lock()
        self._changed = threading.Event()
        self._running = False
        self._shell = get_ipython()
        analysis.observe(self._on_change)
        if self._shell is not None:
            # A notebook may be saved, or its kernel shut down, as soon as a cell has ended.
            self._shell.events.register("post_run_cell", lambda _: self._update_saved_view())

    def display(self) -> None:
        with self._saving:
            # The browser draws the panels while the saved view, with its slow chart, is made.
            self._view.app.show_panels()
            self._saved = report = self._analysis.report
            self._view.app.show_saved(*_saved_view(report))
        self._wake()

    def _on_change(self) -> None:
        self._view.refresh()
        self._wake()

    def _wake(self) -> None:
        with self._starting:
            self._changed.set()
            if not self._running:
                self._running = True
                threading.Thread(target=self._follow, name="relnb-panels", daemon=True).start()

    def _follow(self) -> None:
        saved_at = 0.0
        while self._has_work():
            changed = self._changed.is_set()
            self._changed.clear()
            if changed:
                # Several changes in a row, such as a read's start and end, are drawn once.
                time.sleep(_TICK_SECONDS)
            started = time.thread_time()
            if self._analysis.is_reading:
                self._view.tick()
            if changed or time.monotonic() - saved_at > _SAVED_VIEW_SECONDS:
                self._update_saved_view()
                saved_at = time.monotonic()
            self._view.draw_charts()
            if self._analysis.is_reading:
                work = time.thread_time() - started
                self._changed.wait(min(max(_TICK_SECONDS, _REST * work), 3))

    def _has_work(self) -> bool:
        with self._starting:
            self._running = self._changed.is_set() or self._analysis.is_reading
            return self._running

    def _update_saved_view(self) -> None:
        with self._saving, self._view.notice.catching():
            report = self._analysis.report
            if self._shell is not None and report is not self._saved:
                self._view.app.update_saved(*_saved_view(report))
                self._saved = report


def _saved_view(report: Report) -> tuple[str, str]:
    return report_fragment(report), render(report, "text")
