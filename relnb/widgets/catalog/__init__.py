"""The table editor. Each click is one call of `Catalog`, whose changes the editor follows."""

from typing import TYPE_CHECKING

from relnb.widgets.catalog.editor import Editor

if TYPE_CHECKING:
    from relnb.catalog import Catalog

_editors: dict[int, Editor] = {}


def display_catalog(catalog: Catalog) -> None:
    """A catalog has one editor, however often it is displayed."""
    if id(catalog) not in _editors:
        _editors[id(catalog)] = Editor(catalog)
    _editors[id(catalog)].show()
