"""What a query gives (`Selection`), and what a FROM clause can read (`Rowset`)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from relnb.lineage.graph import Cause, Dataset, Node, Spread, Use, ambiguous, connect, named_column
from relnb.lineage.text import NOWHERE, NotFollowed


class LiteralName(str):
    """A column's name that PIVOT made from a literal. It is found by name, but never shown."""


@dataclass(slots=True)
class Output:
    """A column of a query. Without a name, it is a `*` over unknown columns."""

    name: str | None
    uses: list[Use]
    at: int = NOWHERE
    summary: Literal["group", "window"] | None = None
    """Set where an aggregate function makes the value."""


@dataclass(slots=True)
class Selection:
    outputs: list[Output]
    rows: list[Use] = field(default_factory=list)
    """The whole tables whose rows it has."""
    filters: list[Use] = field(default_factory=list)
    """The columns that decide which of those rows."""


class Rowset:
    """The columns of a table or step at one moment."""

    def __init__(
        self,
        columns: list[tuple[str | None, Node]],
        rows: Sequence[Use] = (),
        filters: Sequence[Use] = (),
        unknown: Node | None = None,
    ) -> None:
        self.columns = columns
        self.rows = rows
        self.filters = filters
        self.unknown = unknown
        """Stands for any column that is not listed."""
        self.by_name: dict[str, list[Node]] = {}
        for name, node in columns:
            if name is None:
                self.unknown = node
            else:
                self.by_name.setdefault(name, []).append(node)

    def column(self, name: str) -> Node | None:
        if nodes := self.by_name.get(name):
            return nodes[0] if len(nodes) == 1 else ambiguous(nodes, name)
        return named_column(self.unknown, name) if self.unknown else None

    def star(self, at: int = NOWHERE, without: Iterable[str] = ()) -> list[Output]:
        """What `*` selects."""
        left_out = frozenset(without)
        spread = Spread(left_out.union(self.by_name)) if self.unknown else None
        return [
            Output(name, [Use(node, "fdd", at, True, spread if name is None else None)], at)
            for name, node in self.columns
            if name not in left_out
        ]


def place_in(dataset: Dataset, outputs: Iterable[Output], cause: Cause) -> Rowset:
    """Make a query's outputs the columns of a table or step."""
    unknown = Node(dataset)
    columns = []
    for position, output in enumerate(outputs, 1):
        shown = unnamed(position) if isinstance(output.name, LiteralName) else output.name
        node = unknown if shown is None else Node(dataset, shown)
        connect(node, output.uses, Cause(cause.statement, cause.effect, output.at, cause.implied))
        columns.append((output.name, node))
    return Rowset(columns)


def unnamed(position: int) -> str:
    return f"_col{position}"


def by_position(names: Sequence[str | None], outputs: Sequence[Output]) -> list[Output]:
    """Give outputs other names, one for one. Around an unknown `*`, count from both ends."""
    named = [output for output in outputs if output.name is not None]
    if None not in names and len(named) == len(names):
        outputs = named
    own = [output.name for output in outputs]
    if [name is None for name in names] == [name is None for name in own]:
        return [Output(name, out.uses, out.at) for name, out in zip(names, outputs, strict=True)]
    if None not in names and None not in own:
        raise NotFollowed(f"{len(own)} columns are given where {len(names)} are expected")
    head = min(_known_run(names), _known_run(own))
    tail = min(_known_run(names[head:][::-1]), _known_run(own[head:][::-1]))
    middle = [use for output in outputs[head : len(own) - tail] for use in output.uses]
    values = dict.fromkeys(use.node for use in middle if use.kind == "fdd")
    uses = [use for use in middle if use.kind != "fdd"]
    if values:
        uses.append(Use(ambiguous(values, None) if len(values) > 1 else next(iter(values))))
    return [
        *by_position(names[:head], outputs[:head]),
        *(Output(name, uses) for name in names[head : len(names) - tail]),
        *by_position(names[len(names) - tail :], outputs[len(own) - tail :]),
    ]


def _known_run(names: Sequence[str | None]) -> int:
    return names.index(None) if None in names else len(names)


def renamed(outputs: list[Output], names: Sequence[str]) -> list[Output]:
    """Apply the column list of a view or an alias, which may cover only the first columns."""
    if not names:
        return outputs
    own = [output.name for output in outputs]
    return by_position([*names, *(() if None in own else own[len(names) :])], outputs)


def as_kind(uses: Iterable[Use], kind: Literal["fddi", "fdr", "frd"]) -> list[Use]:
    """The same nodes, each once, used in another way."""
    distinct = {use.node: use for use in uses}.values()
    return [use if use.kind == kind else Use(use.node, kind, use.at) for use in distinct]
