"""Write a parent-child table as a tree."""

from collections import defaultdict
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Literal

import polars as pl

from relnb.errors import LoadError
from relnb.load.rows import Rows
from relnb.model.declarations import Table
from relnb.reading.declaring import find_columns
from relnb.verify.values import Values

TreeFormat = Literal["parent_child", "levels"]
MAX_LEVELS = 100
MAX_PATHS_A_ROW = 100

_Path = tuple[str, ...]


def as_tree(rows: Rows, child: str, parent: str, format: TreeFormat) -> Rows:
    """As `parent_child`, the rows with parents first; as `levels`, each with its path."""
    names = find_columns(Table(name="the source", columns=rows.names), (child, parent))
    own, above = (rows.columns[rows.names.index(name)] for name in names)
    children, parents = ([text or None for text in Values(c).text] for c in (own, above))
    places: dict[str, list[int]] = defaultdict(list)
    for place, node in enumerate(children):
        if node is None:
            raise LoadError(f"{child!r} is empty in row {place + 1:,} of the tree.")
        places[node].append(place)
    order = _parents_first(places, parents)
    if format == "parent_child":
        ordered = [place for node in order for place in places.get(node, ())]
        return replace(rows, columns=[column.gather(ordered) for column in rows.columns])
    taken, paths = _paths(order, places, parents)
    depth = max(map(len, paths), default=1)
    levels = [
        pl.Series(f"level_{n + 1}", [p[n] if n < len(p) else None for p in paths], pl.String)
        for n in range(depth)
    ]
    if clash := {level.name for level in levels}.intersection(rows.names):
        raise LoadError(f"The source has a column {min(clash)!r} already. Rename it.")
    rest = [column.gather(taken) for column in rows.columns if column is not above]
    typed = own.dtype != pl.String or own.name in rows.untyped
    return Rows([*levels, *rest], rows.untyped.union(level.name for level in levels if typed))


def _parents_first(places: dict[str, list[int]], parents: list[str | None]) -> list[str]:
    graph = {node: list(filter(None, (parents[p] for p in own))) for node, own in places.items()}
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        rows = sorted({places[node][0] + 1 for node in error.args[1]})
        listed = ", ".join(map(str, rows[:10]))
        raise LoadError(f"The tree has a cycle, through these rows: {listed}.") from None


def _paths(
    order: list[str], places: dict[str, list[int]], parents: list[str | None]
) -> tuple[list[int], list[_Path]]:
    """Every path from a root to a row. A parent without a row of its own is a root."""
    reaching: dict[str | None, list[_Path]] = {None: [()]}
    taken: list[int] = []
    paths: list[_Path] = []
    for node in order:
        reaching[node] = [] if node in places else [(node,)]
        for place in places.get(node, ()):
            own = [(*path, node) for path in reaching[parents[place]]]
            if len(own) > MAX_PATHS_A_ROW or max(map(len, own)) > MAX_LEVELS:
                raise LoadError(
                    f"Row {place + 1:,} lies more than {MAX_LEVELS} levels deep, or on more than "
                    f"{MAX_PATHS_A_ROW} paths. Write the tree as parent_child."
                )
            reaching[node] = list(dict.fromkeys(reaching[node] + own))
            taken += [place] * len(own)
            paths += own
    return taken, paths
