"""The form for a vendor's statement that a relation exists."""

from typing import TYPE_CHECKING

from relnb.errors import SettingError
from relnb.model.declarations import Relation
from relnb.widgets.controls import Notice, column, heading, row, text_area, text_field
from relnb.widgets.sides import Sides
from relnb.widgets.snapshot import Snapshot

if TYPE_CHECKING:
    from relnb.analysis import Analysis


class StatementForm:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._notice = notice = Notice()
        self._sides = Sides(lambda name: analysis.declarations.tables[name], notice)
        self._link = text_field("Link", placeholder="https://… in the vendor's documentation")
        self._quote = text_area("Quote", placeholder="The words that state it")
        self._add = notice.button("Add Statement", self._add_statement, button_style="primary")
        self.widget = column(
            heading("Add a statement", "A link and a quote make a relation a stated key."),
            self._sides.widget,
            self._link,
            self._quote,
            row(self._add, *self._sides.buttons),
            notice.widget,
            classes="card",
        )

    def refresh(self, snapshot: Snapshot) -> None:
        self._add.disabled = snapshot.reading
        self._sides.offer(self._analysis.declarations.tables)

    def fill(self, candidate: Relation) -> None:
        """Start a statement that promotes a candidate."""
        self._sides.fill(candidate)
        self._notice.say("Give the link and the quote that state this relation.", "neutral")
        self._link.focus()

    def _add_statement(self) -> None:
        sides = self._sides.chosen()
        link, quote = self._link.value.strip(), self._quote.value.strip()
        if not (link and quote):
            raise SettingError("A statement needs both a link and a quote.")
        self._analysis.add_statement(*sides, link=link, quote=quote)
        self._link.value = self._quote.value = ""
        self._notice.say("Added the statement. Result shows its verdict once it is read.")
