"""The graph of columns. Each write makes new nodes, so a read sees the table as it was then."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from relnb.lineage.text import NOWHERE, Statement

Kind = Literal["fdd", "fddi", "fdr", "frd"]
Tie = Kind | Literal["kept", "added_to"]
"""The last two join the versions of a table: `added_to` where new values came in beside the old."""
Effect = Literal[
    "select",
    "insert",
    "update",
    "delete",
    "merge_update",
    "merge_insert",
    "merge_delete",
    "create_view",
    "create_table",
    "rename_table",
    "swap_table",
    "rename_column",
]
Role = Literal["table", "result", "step", "ambiguous"]
KINDS: dict[Kind, str] = {
    "fdd": "value to value",
    "fddi": "value decides value",
    "fdr": "rows to value",
    "frd": "value to rows",
}


@dataclass(eq=False, slots=True)
class Dataset:
    """A table, a bare SELECT's result, a step such as a CTE, or a choice between several."""

    name: str
    role: Role


@dataclass(eq=False, slots=True)
class Node:
    """A column or, without one, a whole table: its rows, or all its columns of unknown name."""

    dataset: Dataset
    column: str | None = None
    is_rows: bool = False
    inputs: list[Link] = field(default_factory=list, repr=False)
    named: dict[str, Node] = field(default_factory=dict, repr=False)
    """Of the unknown columns, those that the SQL has named since."""

    @property
    def is_star(self) -> bool:
        return self.column is None and not self.is_rows

    @property
    def name(self) -> str:
        table = self.dataset.name
        return table if self.column is None else f"{table}.{self.column}"


class Spread(NamedTuple):
    """A `*` over unknown columns: whichever is named later passes through under its name."""

    excluded: frozenset[str] = frozenset()
    rivals: tuple[Node, ...] = ()
    """All the tables under the `*`, where it covers several."""


class Use(NamedTuple):
    """A node as an expression or a clause uses it."""

    node: Node
    kind: Tie = "fdd"
    at: int = NOWHERE
    copies: bool = False
    """The value passes unchanged, so a join on it is a join on its source."""
    spread: Spread | None = None


class Cause(NamedTuple):
    """The write that made a link, and the offset of its target."""

    statement: Statement
    effect: Effect
    at: int = NOWHERE
    implied: bool = False
    """Follows from an edge between whole tables, and is not listed beside it."""


class Link(NamedTuple):
    use: Use
    cause: Cause | None = None
    """None for bookkeeping between versions, and for the choices of an ambiguous column."""


def connect(target: Node, uses: Iterable[Use], cause: Cause | None = None) -> Node:
    """Add one link for each node and kind."""
    distinct: dict[tuple[Node, Tie], Use] = {}
    for use in uses:
        distinct.setdefault((use.node, use.kind), use)
    target.inputs += [Link(use, cause) for use in distinct.values()]
    return target


def ambiguous(choices: Iterable[Node], column: str | None) -> Node:
    """Stands for one of several nodes, where the SQL does not tell which."""
    nodes = list(choices)
    tables = dict.fromkeys(node.dataset.name for node in nodes)
    undecided = Node(Dataset(f"ambiguous({'|'.join(tables)})", "ambiguous"), column)
    return connect(undecided, (Use(node, copies=True) for node in nodes))


def named_column(unknown: Node, name: str) -> Node:
    """Pick a column out of a table's unknown ones, and follow it back through every `*`."""
    waiting: list[Node] = []

    def pick(whole: Node) -> Node:
        if name not in whole.named:
            whole.named[name] = Node(whole.dataset, name)
            waiting.append(whole)
        return whole.named[name]

    column = pick(unknown)
    while waiting:
        whole = waiting.pop()
        for use, cause in whole.inputs:
            if use.spread is not None:
                if name in use.spread.excluded:
                    continue
                choices = likeliest(use.spread.rivals or (use.node,), name)
                if use.node is not choices[0]:
                    continue
                source = ambiguous(choices, name) if len(choices) > 1 else pick(use.node)
                use = Use(source, use.kind, use.at, use.copies)
            whole.named[name].inputs.append(Link(use, cause))
    return column


def likeliest(unknowns: Iterable[Node], name: str) -> list[Node]:
    """The tables that may hold a column. In valid SQL, one that is known to rules out the rest."""
    choices = list(unknowns)
    return [whole for whole in choices if name in whole.named] or choices


def inputs_first[T: Hashable](
    starts: Iterable[T], inputs: Callable[[T], Iterable[T]]
) -> Iterator[T]:
    """Everything behind `starts`, each after its inputs except in a cycle. Uses no recursion."""
    seen: set[T] = set()
    for start in starts:
        if start in seen:
            continue
        seen.add(start)
        path = [(start, iter(inputs(start)))]
        while path:
            for item in path[-1][1]:
                if item not in seen:
                    seen.add(item)
                    path.append((item, iter(inputs(item))))
                    break
            else:
                yield path.pop()[0]
