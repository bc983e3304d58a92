"""Keys and candidates from the data."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from relnb.discover.names import candidates_from_names
from relnb.model.declarations import Columns, Relation, Table
from relnb.model.page import Page


@dataclass(frozen=True)
class Discovery:
    """The tables with what was found about them, and the candidates between them."""

    tables: dict[str, Table]
    candidates: list[Relation]


def discover_from_data(
    tables: Mapping[str, Table],
    declared: Sequence[Relation],
    read: Callable[[str, Columns], Iterator[Page]],
) -> Discovery:
    """Find keys and candidates."""
    return Discovery(dict(tables), candidates_from_names(tables, declared))
