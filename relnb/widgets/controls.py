"""The ipywidgets that all panels are made of, styled by static/app.css."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import ipywidgets as widgets
lazy import jinja2

from relnb.errors import RelnbError
from relnb.export.headline import Tone
from relnb.export.phrases import printable

STATIC = Path(__file__).with_name("static")
Widget = Any
"""ipywidgets has no type annotations."""

_logger = logging.getLogger("relnb")


def make(kind: type, classes: str = "", **traits: object) -> Widget:
    """A widget with the CSS classes `relnb-…`."""
    names = [f"relnb-{name}" for name in classes.split()]
    if hasattr(kind, "style"):
        traits["style"] = _shared_style(kind.style.klass)
    return kind(layout=shared_layout(), _dom_classes=names, **traits)


@cache
def shared_layout() -> Widget:
    """A layout of its own would add 1.5 kB to the saved notebook for each widget."""
    return widgets.Layout()


@cache
def _shared_style(kind: type) -> Widget:
    return kind()


def row(*children: Widget, classes: str = "") -> Widget:
    return make(widgets.HBox, f"row {classes}", children=children)


def column(*children: Widget, classes: str = "") -> Widget:
    return make(widgets.VBox, f"column {classes}", children=children)


def tabs(pages: dict[str, Widget], classes: str = "") -> Widget:
    return make(widgets.Tab, f"tabs {classes}", children=list(pages.values()), titles=list(pages))


def html(value: str = "", classes: str = "") -> Widget:
    """Show markup, which must come from `markup` so that users' text stays text."""
    return make(widgets.HTML, f"html {classes}", value=value)


def heading(title: str, hint: str = "") -> Widget:
    return html(markup("heading", title, hint))


def text_field(description: str, classes: str = "", **traits: object) -> Widget:
    return make(widgets.Text, f"field {classes}", description=description, **traits)


def text_area(description: str, **traits: object) -> Widget:
    return make(widgets.Textarea, "field", description=description, **traits)


def picker(description: str, classes: str = "", **traits: object) -> Widget:
    return make(widgets.Dropdown, f"field {classes}", description=description, **traits)


def switch(description: str, **traits: object) -> Widget:
    return make(widgets.Checkbox, "switch", description=description, indent=False, **traits)


def offer(choice: Widget, options: Iterable[str]) -> None:
    """Give a picker other options, and keep what was picked if it is among them."""
    picked, options = choice.value, tuple(options)
    if options != choice.options:
        choice.options = options
        choice.value = picked if picked in options else None


def set_visible(widget: Widget, visible: object) -> None:
    (widget.remove_class if visible else widget.add_class)("relnb-hidden")


def markup(macro: str, *arguments: object, **options: object) -> str:
    """Render a macro of static/parts.html, with every argument escaped."""
    return str(getattr(_parts(), macro)(*arguments, **options))


@cache
def _parts() -> object:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(STATIC),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    return environment.get_template("parts.html").module


class Notice:
    """A line that tells how the last click on the controls near it went."""

    def __init__(self) -> None:
        self.widget = html()

    def say(self, text: str, tone: Tone = "good") -> None:
        self.widget.value = markup("banner", tone, text) if text else ""

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Show an error here, since Jupyter would only put it in a log that nobody opens."""
        try:
            yield
        except Exception as error:
            _logger.debug("An action in a panel failed", exc_info=True)
            self.say(error_text(error), "bad")

    def button(self, description: str, action: Callable[[], object], **traits: object) -> Widget:
        def clicked(_: Widget) -> None:
            self.say("")
            with self.catching():
                action()

        button = make(widgets.Button, "button", description=description, **traits)
        button.on_click(clicked)
        return button

    def watch(self, control: Widget, action: Callable[[], object], trait: str = "value") -> None:
        def changed(_: object) -> None:
            with self.catching():
                action()

        control.observe(changed, trait)


class Binding:
    """Keeps a control and a value of the analysis equal, whichever of the two changes."""

    def __init__(
        self,
        control: Widget,
        read: Callable[[], object],
        write: Callable[[Any], object],
        notice: Notice,
        trait: str = "value",
    ) -> None:
        self._control, self._trait = control, trait
        self._read, self._write, self._notice = read, write, notice
        self._shown: object = None
        control.observe(self._edited, trait)

    def refresh(self) -> None:
        self._shown = self._read()
        setattr(self._control, self._trait, self._shown)

    def _edited(self, change: Any) -> None:
        if change.new != self._shown:
            self._notice.say("")
            with self._notice.catching():
                self._write(change.new)
            self.refresh()


def error_text(error: BaseException) -> str:
    """Only relnb's own messages are known to hold no row value and no credential."""
    if isinstance(error, RelnbError):
        return str(error)
    return f"Something unexpected went wrong ({type(error).__name__}). Try the same in a cell."
