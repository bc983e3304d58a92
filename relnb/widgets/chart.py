"""An Altair chart that changes."""

from typing import TYPE_CHECKING

import ipywidgets as widgets

from relnb.widgets.controls import column, make

if TYPE_CHECKING:
    from relnb.export.charts import Chart

# JupyterLab and VS Code draw this type themselves, offline. Drawing in the kernel would hold up
# the read and the Stop button, and Altair's own widget needs a CDN or 900 kB in the notebook.
_VEGA_LITE = "application/vnd.vegalite.v5+json"
_OPTIONS = {_VEGA_LITE: {"embed_options": {"renderer": "svg", "actions": False}}}


class LiveChart:
    """Two outputs take turns, so that the old chart stays up until the new one is drawn."""

    def __init__(self) -> None:
        self._front, self._back = make(widgets.Output), make(widgets.Output)
        self.widget = column(self._front, self._back, classes="chart")
        self._specification: dict[str, object] = {}

    def show(self, chart: Chart) -> None:
        specification = chart.to_dict(validate=False)
        del specification["$schema"]
        if specification == self._specification:
            return
        self._specification = specification
        self._front, self._back = self._back, self._front
        data = {_VEGA_LITE: specification, "text/plain": ""}
        self._front.outputs = ({"output_type": "display_data", "data": data, "metadata": _OPTIONS},)
        self._back.remove_class("relnb-front")
        self._front.add_class("relnb-front")
