"""Walks over the finished graph: its edges, its ends, and what lies before and after a column."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from relnb.lineage.graph import Cause, Dataset, Kind, Node, Tie, Use, inputs_first, likeliest
from relnb.lineage.tables import Tables

_REMEMBERED = 200
"""A column with more first sources than this is walked again, which bounds the memory."""


class Edge(NamedTuple):
    source: Node
    target: Node
    kind: Kind
    at: int
    cause: Cause


class Reached(NamedTuple):
    """A column that a walk found. `column` names one of the node's unknown columns."""

    node: Node
    column: str | None
    kind: Tie
    ambiguous: bool = False

    @property
    def name(self) -> str:
        return self.node.name if self.column is None else f"{self.node.name}.{self.column}"

    @property
    def is_listed(self) -> bool:
        """False for the start itself, and for the count of a written table's rows."""
        is_bookkeeping = self.node.is_rows and self.node.inputs and not self.node.inputs[0].cause
        return self.kind != "kept" and not is_bookkeeping


def chained(first: Tie, then: Tie) -> Tie:
    """The kind of two steps together: the last that is not `fdd`."""
    if then in ("kept", "added_to"):
        return "kept" if first == "added_to" else first
    return then if then != "fdd" or first in ("kept", "added_to") else first


def sources_of(node: Node) -> list[Node]:
    return [use.node for use, _ in node.inputs]


class Graph:
    def __init__(self, written: list[Node], tables: Tables, steps: Iterable[Dataset]) -> None:
        self.nodes = list(inputs_first(written, sources_of))
        self._tables = tables
        taken = Counter({*tables.datasets, "result"})
        used = {node.dataset for node in self.nodes}
        for step in filter(used.__contains__, steps):
            taken[step.name] += 1
            if taken[step.name] > 1:
                step.name += f"#{taken[step.name]}"

    def edges(self, *, implied: bool = False) -> Iterator[Edge]:
        seen = set()
        for node in self.nodes:
            for use, cause in node.inputs:
                if cause is None or use.kind in ("kept", "added_to") or cause.implied > implied:
                    continue
                key = (use.node.name, node.name, use.kind, cause.effect, cause.statement)
                if key not in seen:
                    seen.add(key)
                    yield Edge(use.node, node, use.kind, use.at, cause)

    @cached_property
    def end_to_end(self) -> list[tuple[Node, Node, Kind]]:
        known: dict[Node, set[tuple[Node, Tie]]] = {}
        targets = self._last_targets()
        for node in inputs_first(targets, sources_of):
            if all(source in known for source in sources_of(node)):
                found = _first_sources(node, known)
                if len(found) <= _REMEMBERED:
                    known[node] = found
        chains = {
            (target.name, source.name, kind): (source, target, kind)
            for target in targets
            for source, kind in _first_sources(target, known)
            if kind not in ("kept", "added_to")
        }
        return [chains[key] for key in sorted(chains)]

    def table_to_table(self) -> Iterator[tuple[Node, Node, Kind]]:
        """The edges between tables, with the steps inside each statement joined up."""
        for target in self.nodes:
            if target.dataset.role not in ("table", "result"):
                continue
            waiting: list[tuple[Node, Tie]] = [(target, "fdd")]
            seen = set(waiting)
            while waiting:
                node, kind = waiting.pop()
                for use, cause in node.inputs:
                    state = (use.node, both := chained(use.kind, kind))
                    if cause is None or state in seen or both in ("kept", "added_to"):
                        continue
                    seen.add(state)
                    if use.node.dataset.role == "step":
                        waiting.append(state)
                    else:
                        yield use.node, target, both

    def _last_targets(self) -> list[Node]:
        """The columns that are left at the end, and that no other table takes from."""
        current = self._tables.current.values()
        left = [node for stored in current for _, node in stored.rowset.columns if node.inputs]
        left += [node for stored in current for node in stored.deletions]
        left += self._tables.results
        taken, seen = set(), set(left)
        waiting = [(node, node.dataset) for node in left]
        while waiting:
            node, taker = waiting.pop()
            for source in sources_of(node):
                is_table = source.dataset.role == "table"
                if is_table and source.dataset is not taker:
                    taken.add(source)
                if source not in seen:
                    seen.add(source)
                    waiting.append((source, source.dataset if is_table else taker))
        read = {node.dataset for node in taken}
        passed_through = read & {
            self._tables.dataset(name)
            for name, own in self._tables.current.items()
            if own.temporary
        }
        return [node for node in left if node not in taken and node.dataset not in passed_through]

    @cached_property
    def by_table(self) -> dict[str, list[Node]]:
        nodes = defaultdict(list)
        for node in self.nodes:
            nodes[node.dataset.name].append(node)
        return dict(nodes)

    @cached_property
    def _outputs(self) -> dict[Node, list[tuple[Use, Node]]]:
        outputs = defaultdict(list)
        for node in self.nodes:
            for use, _ in node.inputs:
                outputs[use.node].append((use, node))
        return dict(outputs)

    def walk(self, table: str, column: str | None, *, downstream: bool) -> set[Reached]:
        """Everything before or after a column, or without one a whole table, steps included."""
        waiting = [
            Reached(node, None if node.column else column, "kept")
            for node in self.by_table.get(table, ())
            if column is None or node.column == column or node.is_star
        ]
        seen = set(waiting)
        while waiting:
            here = waiting.pop()
            for there in self._after(here) if downstream else self._before(here):
                if there not in seen:
                    seen.add(there)
                    waiting.append(there)
        return seen

    def _after(self, here: Reached) -> Iterator[Reached]:
        for use, node in self._outputs.get(here.node, ()):
            column, unsure = None, node.dataset.role == "ambiguous"
            if here.column is not None:
                if use.spread:
                    if not _passes(use, here.column):
                        continue
                    column, unsure = (
                        here.column,
                        bool(use.spread.rivals) and here.column not in here.node.named,
                    )
                elif unsure and node.column not in (None, here.column):
                    continue
            yield Reached(node, column, chained(here.kind, use.kind), here.ambiguous or unsure)

    def _before(self, here: Reached) -> Iterator[Reached]:
        unsure = here.ambiguous or here.node.dataset.role == "ambiguous"
        wanted = here.node.column if here.node.dataset.role == "ambiguous" else here.column
        for use, _ in here.node.inputs:
            kind = chained(use.kind, here.kind)
            if use.spread and wanted:
                if _passes(use, wanted):
                    yield Reached(use.node, wanted, kind, unsure or bool(use.spread.rivals))
            elif here.node.dataset.role == "ambiguous" and use.node.column is None:
                yield Reached(use.node, wanted, kind, unsure)
            else:
                yield Reached(use.node, None, kind, unsure)


def _passes(use: Use, column: str) -> bool:
    """Whether a `*` carries an unknown column along."""
    spread = use.spread
    if spread is None or column in spread.excluded:
        return False
    return use.node in likeliest(spread.rivals or [use.node], column)


def _first_sources(target: Node, known: dict[Node, set[tuple[Node, Tie]]]) -> set[tuple[Node, Tie]]:
    """A table's earlier content is no first source where the script has added values to it."""
    found: set[tuple[Node, Tie]] = set()
    waiting: list[tuple[Node, Tie, bool]] = [(target, "kept", False)]
    seen = set(waiting)
    while waiting:
        node, kind, covered = waiting.pop()
        if node in known:
            pairs = known[node]
            found.update(
                (s, chained(own, kind)) for s, own in pairs if own != "kept" or not covered
            )
        elif node.dataset.role == "ambiguous" or (node.dataset.role == "table" and not node.inputs):
            if not covered:
                found.add((node, kind))
        else:
            for use, _ in node.inputs:
                added = use.kind == "added_to" or (covered and use.kind == "kept")
                state = (use.node, chained(use.kind, kind), added)
                if state not in seen:
                    seen.add(state)
                    waiting.append(state)
    return found
