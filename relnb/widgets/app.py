"""The frame around a set of panels: styles, clipboard, downloads, and the view that is saved.

A widget is nothing without its kernel, so a second output holds the same as plain HTML. The
browser shows that one only while the kernel does not answer.
"""

import uuid
from collections.abc import Callable
from typing import Any

import anywidget
import ipywidgets as widgets
import traitlets
from IPython import display
from IPython.core.getipython import get_ipython

from relnb.widgets.controls import STATIC, Notice, Widget, column, markup, shared_layout


class _Bridge(anywidget.AnyWidget):
    _esm = STATIC / "bridge.js"
    _css = STATIC / "app.css"
    stamp = traitlets.Unicode().tag(sync=True)
    """Names the saved view as it was last sent, so that the browser can tell a stale one."""


class App(widgets.VBox):  # type: ignore[misc]
    """Holds `parts` one below the other. Custom messages carry data, as they are never saved."""

    def __init__(self, *parts: Widget) -> None:
        self._bridge = _Bridge(layout=shared_layout())
        self._bridge.on_msg(self._received)
        self._body = column(*parts, classes="body")
        self._saved_view: Any = display.DisplayHandle()  # type: ignore[no-untyped-call]
        self._copy_ended: Callable[[bool], None] = lambda _: None
        children = [self._bridge, self._body]
        super().__init__(children, layout=shared_layout(), _dom_classes=["relnb-app"])

    def fill(self, *parts: Widget) -> None:
        self._body.children = parts

    def show(self, saved_html: str, saved_text: str) -> None:
        """Display the panels, and below them what stands in for them without a kernel."""
        self.show_panels()
        self.show_saved(saved_html, saved_text)

    def show_panels(self) -> None:
        if _shell_shows_html() is not False:
            display.display(self)  # type: ignore[no-untyped-call]

    def show_saved(self, saved_html: str, saved_text: str) -> None:
        self._saved_view.display(self._stamped(saved_html, saved_text))

    def update_saved(self, saved_html: str, saved_text: str) -> None:
        """Replace that stand-in wherever it was displayed."""
        if _shell_shows_html():
            self._saved_view.update(self._stamped(saved_html, saved_text))

    def download(self, name: str, content: str | bytes) -> None:
        """Hand a file to the browser, which may be on another machine than the kernel."""
        data = content.encode() if isinstance(content, str) else content
        self._bridge.send({"type": "download", "name": name}, [data])

    def copy(self, text: str, what: str, notice: Notice) -> None:
        """Put text on the browser's clipboard, and say on `notice` whether that worked."""

        def ended(copied: bool) -> None:
            if copied:
                notice.say(f"Copied {what}.")
            else:
                notice.say("The browser refused the clipboard. Use a download instead.", "warning")

        self._copy_ended = ended
        self._bridge.send({"type": "copy", "text": text})

    def signal_alive(self) -> None:
        self._bridge.send({"type": "alive"})

    def _received(self, _: Widget, message: dict[str, Any], __: object) -> None:
        if message.get("type") == "copied":
            self._copy_ended(message["succeeded"])
        else:
            self.signal_alive()

    def _stamped(self, saved_html: str, saved_text: str) -> _Output:
        self._bridge.stamp = f"relnb-{uuid.uuid5(uuid.NAMESPACE_OID, saved_html).hex[:12]}"
        return _Output(markup("saved_view", self._bridge.stamp, saved_html), saved_text)

    def _repr_mimebundle_(self, **options: object) -> dict[str, object]:
        return {**super()._repr_mimebundle_(**options), "text/plain": "", "text/html": ""}

    def __repr__(self) -> str:
        return "relnb's panels need Jupyter."


class _Output:
    def __init__(self, html: str, text: str) -> None:
        self._html, self._text = html, text

    def _repr_html_(self) -> str:
        return self._html

    def __repr__(self) -> str:
        return self._text


def _shell_shows_html() -> bool | None:
    """False in a terminal, and None outside IPython."""
    shell: Any = get_ipython()
    return None if shell is None else "text/html" in shell.display_formatter.active_types
