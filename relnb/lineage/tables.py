"""The tables as a script has left them so far."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from relnb.lineage.graph import Cause, Dataset, Effect, Node, Spread, Tie, Use, connect
from relnb.lineage.rowsets import Output, Rowset, Selection, place_in
from relnb.lineage.text import NameIndex


@dataclass(frozen=True)
class Stored:
    rowset: Rowset
    in_order: bool
    """The listed columns are all of them, in their order, so an INSERT can go by position."""
    temporary: bool = False
    deletions: tuple[Node, ...] = ()


@dataclass
class Tables:
    known: Mapping[str, Sequence[str]]
    """The columns of tables that exist before the script runs."""
    current: dict[str, Stored] = field(default_factory=dict)
    datasets: dict[str, Dataset] = field(default_factory=dict)
    results: list[Node] = field(default_factory=list)
    """The columns of bare SELECTs."""
    written: list[Node] = field(default_factory=list)
    changed: dict[str, Effect | None] = field(default_factory=dict)
    dropped: set[str] = field(default_factory=set)
    """These three tell what the running statement did; the caller empties them."""

    def __post_init__(self) -> None:
        self._known_names = NameIndex(self.known)

    def __getitem__(self, name: str) -> Stored:
        if name not in self.current:
            known = self._known_names.find(name)
            self.current[name] = self._blank(name, self.known[known] if known else [None])
        return self.current[name]

    def dataset(self, name: str) -> Dataset:
        return self.datasets.setdefault(name, Dataset(name, "table"))

    def names(self, table: str) -> list[str | None]:
        return [name for name, _ in self[table].rowset.columns]

    def is_made(self, table: str) -> bool:
        """Whether the script has put anything into a table that still exists."""
        stored = self.current.get(table)
        return stored is not None and any(
            link.cause for _, node in stored.rowset.columns for link in node.inputs
        )

    def create(self, name: str, selection: Selection, cause: Cause, *, temporary: bool) -> None:
        columns = self._place(name, selection.outputs, cause).columns
        rowset = Rowset(columns, self._rows(name, selection))
        self._store(name, Stored(rowset, rowset.unknown is None, temporary))
        self.changed[name] = cause.effect

    def show(self, selection: Selection, cause: Cause) -> None:
        """Keep the result of a bare SELECT."""
        result = place_in(Dataset("result", "result"), selection.outputs, cause)
        nodes = [node for _, node in result.columns]
        self.results += nodes
        self.written += nodes

    def insert(self, name: str, selection: Selection, cause: Cause, *, whole_rows: bool) -> None:
        """Add rows. Whole rows, without a column list, show all the columns of an unknown table."""
        if not any(output.uses for output in selection.outputs):
            return
        stored = self[name]
        old = stored.rowset
        columns = self._merge(old, self._place(name, selection.outputs, cause), keep=True)
        is_untouched = not stored.in_order and not old.by_name and not self.is_made(name)
        has_no_star = None in columns and columns[None] is old.unknown
        if reveals := whole_rows and is_untouched and has_no_star:
            del columns[None]
        rows = self._rows(name, selection, old.rows)
        rowset = Rowset(_listed(columns), rows, unknown=old.unknown)
        self._store(name, replace(stored, rowset=rowset, in_order=stored.in_order or reveals))

    def update(self, name: str, outputs: list[Output], cause: Cause, *, all_rows: bool) -> None:
        old = self[name].rowset
        self._alter(name, self._merge(old, self._place(name, outputs, cause), keep=not all_rows))

    def delete(self, name: str, conditions: list[Use], cause: Cause) -> None:
        """Remove some rows: the conditions then bear on the table and on each of its columns."""
        deletion = connect(self._whole(name), conditions, cause)
        self.written.append(deletion)
        stored = self[name]
        old = stored.rowset

        def after(node: Node, spread: Spread | None = None) -> Node:
            uses = [Use(node, "kept", copies=True, spread=spread), Use(deletion, "kept")]
            return connect(Node(node.dataset, node.column, node.is_rows), uses)

        unknown = after(old.unknown, Spread()) if old.unknown else None
        rowset = Rowset(
            [
                (own, unknown if unknown and own is None else after(node))
                for own, node in old.columns
            ],
            [Use(after(use.node)) for use in old.rows],
            unknown=unknown,
        )
        self._store(name, replace(stored, rowset=rowset, deletions=(*stored.deletions, deletion)))

    def empty(self, name: str) -> None:
        stored = self[name]
        blank = self._blank(name, self.names(name) if stored.in_order else [None])
        if stored.rowset.unknown and not blank.rowset.unknown:
            blank.rowset.unknown = Node(self.dataset(name))
        self._store(name, replace(blank, temporary=stored.temporary))

    def drop(self, name: str) -> None:
        self.current.pop(name, None)
        self.dropped.add(name)

    def move(self, moves: Mapping[str, tuple[str, Cause]]) -> None:
        """Give tables new names all at once, as a swap needs."""
        before = {source: self[source] for source in moves}
        for source in moves:
            self.drop(source)
        for source, (target, cause) in moves.items():
            stored, dataset = before[source], self.dataset(target)
            self.written.append(connect(self._whole(target), [Use(self._whole(source))], cause))
            moved = self._place(target, stored.rowset.star(), cause._replace(implied=True))
            rows = self._rows(target, Selection([], list(stored.rowset.rows)))
            unknown = Node(dataset) if stored.rowset.unknown else None
            self._store(target, Stored(Rowset(moved.columns, rows, (), unknown), stored.in_order))

    def add_column(self, table: str, name: str) -> None:
        self._alter(
            table, dict(self[table].rowset.columns) | {name: Node(self.dataset(table), name)}
        )

    def drop_column(self, table: str, name: str) -> None:
        self._alter(table, {own: node for own, node in self[table].rowset.columns if own != name})

    def rename_column(self, table: str, old: str, new: str, cause: Cause) -> None:
        rowset = self[table].rowset
        source = rowset.column(old) or Node(self.dataset(table), old)
        [(_, node)] = self._place(table, [Output(new, [Use(source, copies=True)])], cause).columns
        columns = {new if own == old else own: kept for own, kept in rowset.columns}
        self._alter(table, columns | {new: node})

    def _whole(self, table: str) -> Node:
        return Node(self.dataset(table), is_rows=True)

    def _blank(self, table: str, names: Iterable[str | None]) -> Stored:
        dataset = self.dataset(table)
        rowset = Rowset([(name, Node(dataset, name)) for name in names], [Use(self._whole(table))])
        return Stored(rowset, in_order=rowset.unknown is None)

    def _place(self, name: str, outputs: list[Output], cause: Cause) -> Rowset:
        rowset = place_in(self.dataset(name), _each_name_once(outputs), cause)
        self.written += [node for _, node in rowset.columns]
        return rowset

    def _rows(self, name: str, selection: Selection, before: Sequence[Use] = ()) -> list[Use]:
        uses = [
            *(Use(use.node, "kept") for use in selection.rows),
            *(Use(use.node, "added_to") for use in before),
            *selection.filters,
        ]
        return [Use(connect(self._whole(name), uses))]

    def _merge(self, old: Rowset, new: Rowset, *, keep: bool) -> dict[str | None, Node]:
        """The columns after a write; with `keep`, each written one also holds its old values."""
        names = [*new.by_name, *(old.by_name if new.unknown else ())]
        written = {name: node for name in names if (node := new.column(name))}
        if keep:
            for name, node in written.items():
                _keep(node, old.column(name))
            if new.unknown:
                _keep(new.unknown, old.unknown, Spread())
        self.written += written.values()
        return dict(old.columns) | dict(new.columns) | written

    def _alter(self, name: str, columns: dict[str | None, Node]) -> None:
        stored = self[name]
        rowset = Rowset(_listed(columns), stored.rowset.rows, unknown=stored.rowset.unknown)
        self._store(name, replace(stored, rowset=rowset))

    def _store(self, name: str, stored: Stored) -> None:
        self.current[name] = stored
        self.changed[name] = None


def _keep(node: Node, before: Node | None, spread: Spread | None = None) -> None:
    if before:
        tie: Tie = "added_to" if any(use.kind == "fdd" for use, _ in node.inputs) else "kept"
        connect(node, [Use(before, tie, copies=True, spread=spread)])


def _listed(columns: dict[str | None, Node]) -> list[tuple[str | None, Node]]:
    """Among unknown columns no position is known, so the `*` stands at both ends."""
    named: list[tuple[str | None, Node]] = [pair for pair in columns.items() if pair[0] is not None]
    if None not in columns:
        return named
    star = [(None, columns[None])]
    return [*star, *named, *star] if named else [*star]


def _each_name_once(outputs: list[Output]) -> list[Output]:
    """A table has no two columns of one name."""
    merged: dict[str | int, Output] = {}
    for position, output in enumerate(outputs):
        key = position if output.name is None else output.name
        first = merged.get(key)
        merged[key] = replace(first, uses=first.uses + output.uses) if first else output
    return list(merged.values())
