"""Places the boxes of a directed graph in layers, and routes the lines between them.

fast-sugiyama chooses the layers and their order. It takes all nodes to be of one size, so the
distances are worked out here. `along` is the direction of the arrows, `across` the other one.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from statistics import fmean
from typing import Literal, NamedTuple, get_args

from fast_sugiyama import from_edges

from relnb.errors import SettingError

Orientation = Literal["LR", "TB", "RL", "BT"]
Edge = tuple[str, str]
Point = tuple[float, float]
Size = tuple[float, float]

_MARGIN = 28
_LAYER_GAP = 76
_BOX_GAP = 24
_LINE_GAP = 8
_STUB = 18
"""Lines leave a box straight for this long, which gives their end marks room."""
_PAGE_WIDTH = 760
_SWEEPS = 4
_MOST_BENDS = 60_000
"""A tangle that may need more is laid out as a tree, with its other lines passing behind boxes."""


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class Route(NamedTuple):
    path: str
    """The `d` attribute of an SVG path."""
    middle: Point


@dataclass(eq=False)
class _Node:
    """A box, or without a name the place where a long line crosses a layer."""

    name: str | None
    length: float
    breadth: float
    layer: int
    across: float
    along: float = 0
    layer_length: float = 0
    neighbours: list[_Node] = field(default_factory=list)


class Layout:
    """The places of boxes of the given width and height. Cycles and self-references are fine."""

    def __init__(
        self, sizes: Mapping[str, Size], edges: Iterable[Edge], orientation: Orientation = "LR"
    ) -> None:
        if orientation not in get_args(Orientation):
            raise SettingError(f"orientation is LR, TB, RL or BT, not {orientation!r}.")
        self._upright = orientation in ("TB", "BT")
        self._chains: dict[Edge, list[_Node]] = {}
        oriented = {name: self._point(*size) for name, size in sizes.items()}
        groups = [self._layered(oriented, part) for part in _connected_parts(edges)]
        joined = {node.name for group in groups for node in group}
        groups += [[_Node(n, *size, 0, 0)] for n, size in oriented.items() if n not in joined]
        extents = [_arrange(group, backwards=orientation in ("RL", "BT")) for group in groups]
        corners, (self.width, self.height) = _pack([self._point(*size) for size in extents])
        self.boxes: dict[str, Box] = {}
        for group, corner in zip(groups, corners, strict=True):
            along, across = self._point(*corner)
            for node in group:
                node.along += along
                node.across += across
                if node.name is not None:
                    x, y = self._point(node.along - node.length / 2, node.across - node.breadth / 2)
                    self.boxes[node.name] = Box(round(x), round(y), *sizes[node.name])

    def route(self, edge: Edge, start: float | None = None, end: float | None = None) -> Route:
        """The line of an edge. `start` and `end` fix its ends, from the top or left of a box."""
        if edge[0] == edge[1]:
            return _loop(self.boxes[edge[0]])
        source, *bends, target = chain = self._chains[edge]
        sign = math.copysign(1, target.along - source.along)
        first, last = _port(source, chain[1], start), _port(target, chain[-2], end)
        straights = [
            (source.along + sign * source.length / 2, _leaving(source, sign, _STUB), first),
            *((_leaving(bend, -sign), _leaving(bend, sign), bend.across) for bend in bends),
            (_leaving(target, -sign, _STUB), target.along - sign * target.length / 2, last),
        ]
        path = f"M{self._text(straights[0][0], first)}L{self._text(straights[0][1], first)}"
        middles = []
        for (_, left, before), (reached, _, after) in pairwise(straights):
            half = (left + reached) / 2
            if round(before) != round(after):
                curve = ((half, before), (half, after), (reached, after))
                path += f"L{self._text(left, before)}C" + " ".join(self._text(*p) for p in curve)
            middles.append(self._point(half, (before + after) / 2))
        return Route(f"{path}L{self._text(straights[-1][1], last)}", middles[0])

    def _point(self, along: float, across: float) -> Point:
        """Turn along and across into x and y, or back."""
        return (across, along) if self._upright else (along, across)

    def _text(self, along: float, across: float) -> str:
        return "{:.0f} {:.0f}".format(*self._point(along, across))

    def _layered(self, sizes: Mapping[str, Size], edges: Sequence[Edge]) -> list[_Node]:
        """The nodes of one connected part, each in its layer."""
        # Numbers, since the library orders names by their hash, which differs in each process.
        names = sorted({name for edge in edges for name in edge})
        numbers = {name: number for number, name in enumerate(names)}
        routed = _spanning_tree(edges) if _most_bends(edges) > _MOST_BENDS else edges
        numbered = [(numbers[source], numbers[target]) for source, target in routed]
        # Its default ranking differs from run to run too, and never ends on some graphs.
        [(positions, _, _, steps)] = from_edges(
            numbered, dummy_vertices=True, ranking_type="original", transpose=len(edges) < 100
        )
        levels = sorted({y for _, (_, y) in positions}, reverse=True)
        nodes = {}
        for number, (x, y) in sorted(positions, key=lambda position: position[1]):
            name = names[int(number)] if int(number) < len(names) else None
            length, breadth = (0.0, 0.0) if name is None else sizes[name]
            nodes[number] = _Node(name, length, breadth, levels.index(y), x)
        self._link([(nodes[tail], nodes[head]) for tail, head in steps or ()])
        for source, target in edges:
            ends = [nodes[numbers[source]], nodes[numbers[target]]]
            self._chains.setdefault((source, target), ends)
        return list(nodes.values())

    def _link(self, steps: Sequence[tuple[_Node, _Node]]) -> None:
        following = dict(steps)
        for tail, head in steps:
            tail.neighbours.append(head)
            head.neighbours.append(tail)
            if tail.name is not None:
                chain = [tail, head]
                while (name := chain[-1].name) is None:
                    chain.append(following[chain[-1]])
                self._chains[tail.name, name] = chain


def _connected_parts(edges: Iterable[Edge]) -> list[list[Edge]]:
    """Largest first. Given several at once, the library mixes up their nodes."""
    distinct = sorted({edge for edge in edges if edge[0] != edge[1]})
    members = {name: [name] for edge in distinct for name in edge}
    for source, target in distinct:
        smaller, larger = sorted((members[source], members[target]), key=len)
        if smaller is not larger:
            larger += smaller
            members.update(dict.fromkeys(smaller, larger))
    parts = defaultdict(list)
    for edge in distinct:
        parts[members[edge[0]][0]].append(edge)
    return sorted(parts.values(), key=len, reverse=True)


def _most_bends(edges: Sequence[Edge]) -> int:
    """At worst each line crosses every layer, and each node on a cycle has a layer to itself."""
    sorter = TopologicalSorter[str]()
    for source, target in edges:
        sorter.add(target, source)
    with suppress(CycleError):
        sorter.prepare()
    layers = len({name for edge in edges for name in edge})
    while ready := sorter.get_ready():
        sorter.done(*ready)
        layers -= len(ready) - 1
    return layers * len(edges)


def _spanning_tree(edges: Sequence[Edge]) -> list[Edge]:
    """Breadth first, which keeps it shallow."""
    touching = defaultdict(list)
    for edge in edges:
        for name in edge:
            touching[name].append(edge)
    queue = [edges[0][0]]
    tree, seen = [], set(queue)
    for name in queue:
        for edge in touching[name]:
            for other in set(edge) - seen:
                seen.add(other)
                queue.append(other)
                tree.append(edge)
    return tree


def _arrange(nodes: Sequence[_Node], *, backwards: bool) -> Size:
    """Give the nodes of one connected part their centres, and return its length and breadth."""
    by_number = defaultdict(list)
    for node in sorted(nodes, key=lambda node: node.across):
        by_number[node.layer].append(node)
    layers = [by_number[number] for number in sorted(by_number, reverse=backwards)]
    along = 0.0
    for layer in layers:
        length = max(node.length for node in layer)
        for node in layer:
            node.along, node.layer_length = along + length / 2, length
        along += length + _LAYER_GAP
        _spread(layer, [0] * len(layer))
    for layer in (layers + layers[::-1]) * _SWEEPS:
        _spread(layer, [fmean([n.across for n in node.neighbours or [node]]) for node in layer])
    low = min(node.across - node.breadth / 2 for node in nodes)
    for node in nodes:
        node.across -= low
    return along - _LAYER_GAP, max(node.across + node.breadth / 2 for node in nodes)


def _spread(layer: Sequence[_Node], wishes: Sequence[float]) -> None:
    """Put each node as near to its wish as order and gaps allow, by pooling those that collide."""
    offsets = [0.0]
    for before, node in pairwise(layer):
        gap = _BOX_GAP if before.breadth or node.breadth else _LINE_GAP
        offsets.append(offsets[-1] + (before.breadth + node.breadth) / 2 + gap)
    pools: list[tuple[float, int]] = []
    for wish, offset in zip(wishes, offsets, strict=True):
        total, count = wish - offset, 1
        while pools and pools[-1][0] / pools[-1][1] > total / count:
            earlier_total, earlier_count = pools.pop()
            total, count = total + earlier_total, count + earlier_count
        pools.append((total, count))
    shifts = (total / count for total, count in pools for _ in range(count))
    for node, offset, shift in zip(layer, offsets, shifts, strict=True):
        node.across = offset + shift


def _pack(sizes: Sequence[Size]) -> tuple[list[Point], Size]:
    """Set rectangles in rows, like words; return their corners and the size of the whole."""
    limit = max([_PAGE_WIDTH, *(width for width, _ in sizes)])
    corners: list[Point] = []
    x = y = right = bottom = 0.0
    for width, height in sizes:
        if x + width > limit:
            x, y = 0, bottom + _MARGIN
        corners.append((x + _MARGIN, y + _MARGIN))
        right, bottom = max(right, x + width), max(bottom, y + height)
        x += width + _MARGIN
    return corners, (math.ceil(right) + 2 * _MARGIN, math.ceil(bottom) + 2 * _MARGIN)


def _leaving(node: _Node, sign: float, stub: float = 0) -> float:
    """Where a line is clear of the node's layer, and so free to bend."""
    return node.along + sign * max(node.layer_length / 2, node.length / 2 + stub)


def _port(node: _Node, towards: _Node, offset: float | None) -> float:
    """Where a line meets a box: at `offset`, or else in its turn among the lines on that side."""
    if offset is None:
        side = sorted({n.across for n in (*node.neighbours, towards) if n.layer == towards.layer})
        offset = node.breadth * (side.index(towards.across) + 0.75) / (len(side) + 0.5)
    return node.across - node.breadth / 2 + offset


def _loop(box: Box) -> Route:
    """A self-reference goes round the top right corner, where no other line runs."""
    x, y = round(box.x + box.width), round(box.y)
    return Route(f"M{x - 26} {y}v-12q0 -6 6 -6h34q6 0 6 6v13q0 6 -6 6H{x}", (x + 4, y - 18))
