"""A drawing that can be moved, zoomed and clicked."""

import anywidget
import traitlets

from relnb.widgets.controls import STATIC, shared_layout


class Canvas(anywidget.AnyWidget):
    """Shows `svg`, in which users' text must be escaped.

    A click on an element with the attribute `data-<target>` puts its value in `picked`.
    """

    _esm = STATIC / "canvas.js"
    svg = traitlets.Unicode().tag(sync=True)
    target = traitlets.Unicode().tag(sync=True)
    picked = traitlets.Unicode(None, allow_none=True).tag(sync=True)

    def __init__(self, target: str) -> None:
        super().__init__(target=target, layout=shared_layout())
