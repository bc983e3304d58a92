"""The settings on the panel Plan. A source shows only those that apply to it."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import ipywidgets as widgets

from relnb.export.diagram_style import limit_words
from relnb.export.phrases import Fact
from relnb.model.plan import Plan
from relnb.model.wording import counted
from relnb.widgets.controls import (
    Binding,
    Notice,
    Widget,
    column,
    heading,
    html,
    make,
    markup,
    row,
    switch,
    text_field,
)
from relnb.widgets.snapshot import Snapshot

if TYPE_CHECKING:
    from relnb.analysis import Analysis


class SettingsCards:
    def __init__(self, analysis: Analysis, notice: Notice) -> None:
        self._analysis, self._notice = analysis, notice
        self._bindings: list[Binding] = []
        self._controls: list[Widget] = []
        self._limits = html()
        cards = [self._reading()]
        if analysis.connection.metered:
            cards += [self._allowance(), self._cache()]
        self.widget = row(*(column(*card, classes="card") for card in cards), classes="cards")

    def refresh(self, snapshot: Snapshot, plan: Plan | None) -> None:
        for binding in self._bindings:
            binding.refresh()
        for control in self._controls:
            control.disabled = snapshot.reading
        self._limits.value = markup("facts", list(_platform_facts(snapshot, plan)))

    def _reading(self) -> Iterator[Widget]:
        connection = self._analysis.connection
        yield heading("Read")
        if any(relation.kind == "enforced" for relation in self._analysis.declarations.relations):
            yield self._switch("test_enforced", "Test Keys the Platform Enforces")
        yield self._switch("declared_only", "Only the Declared Relations")
        yield self._switch(
            "stop_at_first", "Stop a Relation at the First Exception", connection.metered
        )
        if connection.metered:
            yield self._switch("read_whole", "Read Every Table Whole")

    def _allowance(self) -> Iterator[Widget]:
        yield heading("Allowance")
        for name, span in (("minute", "a Minute"), ("hour", "an Hour"), ("day", "a Day")):
            field = text_field(f"Share of {span}", continuous_update=False)
            yield self._bound(field, f"share_{name}", lambda share: f"{share * 100:g} %")
        yield self._limits

    def _cache(self) -> Iterator[Widget]:
        yield heading("Page cache")
        yield self._switch("keep_pages", "Keep Every Page Read")
        days = make(widgets.FloatText, "field", description="Days to Keep")
        yield self._bound(days, "cache_days", float)
        folder = text_field("Folder", placeholder="the default", continuous_update=False)
        yield self._bound(folder, "cache_dir", lambda path: path or "")
        self._controls.append(self._notice.button("Clear Cache", self._clear_cache))
        yield row(self._controls[-1])

    def _clear_cache(self) -> None:
        self._analysis.clear_cache()
        self._notice.say("Removed the cached pages of this connection.")

    def _switch(self, setting: str, description: str, default: bool = False) -> Widget:
        return self._bound(switch(description), setting, lambda on: default if on is None else on)

    def _bound(self, control: Widget, setting: str, shown: Callable[[Any], object]) -> Widget:
        def read() -> object:
            return shown(getattr(self._analysis.settings, setting))

        def write(value: object) -> None:
            self._analysis.configure(**{setting: None if value == "" else value})

        control.tooltip = f"analysis.configure({setting}=…)"
        self._bindings.append(Binding(control, read, write, self._notice))
        self._controls.append(control)
        return control


def _platform_facts(snapshot: Snapshot, plan: Plan | None) -> Iterator[Fact]:
    limits = dict.fromkeys(
        limit_words(window.limit, window.seconds)
        for window in snapshot.progress.windows
        if window.limit is not None
    )
    yield Fact("Limits", tuple(limits) or ("None reported yet",))
    if plan and plan.counting_calls:
        yield Fact("Sizes", (f"Count Rows takes {counted(plan.counting_calls, 'call')}",))
    elif plan:
        yield Fact("Sizes", ("Some show only by reading" if plan.at_least else "All known",))
