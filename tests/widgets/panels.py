"""Use the panels without a browser, by walking the tree of widgets."""

import re
import time
from html import unescape

import ipywidgets

from relnb.widgets.analysis_view import AnalysisView
from relnb.widgets.following import Follower
from relnb.widgets.grid import Grid


class Panels:
    def __init__(self, analysis):
        self.analysis = analysis
        view = AnalysisView(analysis)
        Follower(analysis, view)
        self.root = view.app
        self.sent = []
        self.root.children[0].send = lambda message, data=None: self.sent.append((message, data))

    def all(self, kind=object, root=None):
        """The widgets that are not hidden, on every tab."""
        root = root or self.root
        if "relnb-hidden" not in root._dom_classes:
            if isinstance(root, kind):
                yield root
            for child in getattr(root, "children", ()):
                yield from self.all(kind, child)

    def control(self, description):
        return next(w for w in self.all() if getattr(w, "description", None) == description)

    def descriptions(self):
        return {getattr(widget, "description", None) for widget in self.all()}

    def click(self, description):
        button = self.control(description)
        assert not button.disabled
        button.click()

    def go_to(self, title):
        tabs = next(tabs for tabs in self.all(ipywidgets.Tab) if title in tabs.titles)
        tabs.selected_index = tabs.titles.index(title)

    def grid(self, label):
        return next(grid for grid in self.all(Grid) if grid.options["label"] == label)

    def rows(self, label):
        """A grid's rows by id, as dicts of plain values."""
        content = self.grid(label).content
        return {
            key: {
                column["title"]: cell["text"] if isinstance(cell, dict) else cell
                for column, cell in zip(content["columns"], cells, strict=True)
            }
            for key, *cells in content["rows"]
        }

    @property
    def text(self):
        markup = " ".join(widget.value for widget in self.all(ipywidgets.HTML))
        return unescape(" ".join(re.sub("<[^>]*>", " ", markup).split()))

    def last_sent(self, kind):
        return next(sent for sent in reversed(self.sent) if sent[0]["type"] == kind)

    def until(self, condition):
        deadline = time.monotonic() + 90
        while not condition():
            assert time.monotonic() < deadline, self.text
            time.sleep(0.02)
