"""Choose the cheapest way to read a table that still tests every filled value."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from math import ceil

from relnb.model.declarations import Columns, Relation, Table
from relnb.model.report import Strategy
from relnb.reading.scope import Scope
from relnb.sources.connection import Access, Connection

ASSUMED_PAGE_ROWS = 100
# A whole read also tests the primary key, which is worth a few calls.
_WORTHWHILE_CALLS = 3
_WORTHWHILE_SHARE = 0.25
# The share of a whole read that an attempt at something cheaper may waste.
_AT_RISK = 0.05


@dataclass(frozen=True, kw_only=True)
class Task:
    """One request, with the relations that it serves."""

    table: str
    strategy: Strategy = "read"
    relations: tuple[Relation, ...] = ()
    through: str
    calls: int = 0
    sized: bool = True
    page_limit: int | None = None
    """Past this many pages, the attempt is given up for a whole read."""


@dataclass(frozen=True, kw_only=True)
class Sample:
    """What the first page of a table showed."""

    page_rows: int
    total_rows: int | None
    filled_share: float


class Planner:
    """Plans one partition, and plans again as reading shows sizes and refusals."""

    def __init__(self, connection: Connection, scope: Scope, partition: str) -> None:
        self._connection = connection
        self._scope = scope
        self.partition = partition
        self.under_way: dict[str, Strategy] = {}
        self.samples: dict[str, Sample] = {}
        self.distinct_values: dict[str, int] = {}
        self._refused: set[tuple[str, Strategy]] = set()
        self._ungroupable: set[str] = set()

    def access(self, table: str) -> Access:
        """What the connection knows of a table, completed by what reading showed."""
        if parts := self._scope.tables[table].parts if table in self._scope.tables else ():
            sizes = [self.access(part).rows for part in parts]
            return Access(rows=None if None in sizes else sum(filter(None, sizes)))
        access = self._connection.access(table, self.partition)
        if sample := self.samples.get(table):
            rows = access.rows if sample.total_rows is None else sample.total_rows
            if self._scope.tables[table].equivalents and access.page_rows:
                return replace(access, rows=rows)  # The sample may be another table's page.
            return replace(access, rows=rows, page_rows=sample.page_rows)
        return access

    def is_metered(self, table: str) -> bool:
        return self._connection.owner(table).metered

    def refuse(self, task: Task) -> None:
        """Never plan this again."""
        self._refused.add((task.through, task.strategy))

    def may_group(self, relation: Relation) -> bool:
        """Once no, always no: a relation's tests are set up by the first answer."""
        if (
            relation.where
            or relation.carried
            or not self._may_economise(relation.table, "group")
            or not self.access(relation.table).groups
        ):
            self._ungroupable.add(relation.id)
        return relation.id not in self._ungroupable

    def whole_calls(self, table: str, through: str | None = None) -> int:
        access = self.access(through or table)
        rows = self.access(table).rows or access.rows or 0
        return _pages(rows, access.page_rows) if self.is_metered(table) else 0

    def filled_to_count(self, table: str) -> Columns:
        """The columns whose filled rows are worth a call to count, before any row is read."""
        access, relations = self.access(table), self._scope.by_table[table]
        columns = _referring_columns(relations)
        worthwhile = (
            self._may_filter_filled(table, relations)
            and not any(target.table == table for r in relations for target in r.targets)
            and not all(map(self.may_group, relations))
            and (access.counting_calls or self._whole(table, ()).calls * _AT_RISK >= 1)
        )
        return columns if worthwhile and columns not in access.filled_rows else ()

    def tasks(
        self, table: str, referring: Sequence[Relation], referenced: Sequence[Relation]
    ) -> list[Task]:
        """The tasks that give `table`'s rows to the relations from it and to it."""
        whole = self._whole(table, (*referring, *referenced))
        if not whole.sized or not self.is_metered(table):
            return [whole]
        ways = [self._grouped_and_looked_up(table, referring, referenced, whole)]
        if not referenced:
            ways.append(self._filled_only(table, referring))
        cheapest = min(filter(None, ways), key=_calls, default=[whole])
        if whole.calls - _calls(cheapest) < max(_WORTHWHILE_CALLS, whole.calls * _WORTHWHILE_SHARE):
            return [whole]
        if self.access(whole.through).page_rows is None and _calls(cheapest) > _at_risk(whole):
            # Pages may be far larger than assumed; one of them tells.
            return [replace(whole, calls=1), *cheapest]
        return cheapest

    def _may_economise(self, table: str, strategy: Strategy) -> bool:
        return (
            self.is_metered(table)
            and not self._connection.session.settings.read_whole
            and table not in self._scope.keyed
            and (table, strategy) not in self._refused
        )

    def _whole(self, table: str, relations: tuple[Relation, ...]) -> Task:
        options = [*self._equivalents(table), table] if self.is_metered(table) else [table]
        through = min(options, key=lambda o: -(self.access(o).page_rows or ASSUMED_PAGE_ROWS))
        return Task(
            table=table,
            relations=relations,
            through=through,
            calls=self.whole_calls(table, through),
            sized=self.access(table).rows is not None,
        )

    def _equivalents(self, table: str) -> Iterable[str]:
        for name in self._scope.tables[table].equivalents:
            # `include` names the tables to test, not those to read them through.
            other = self._scope.tables.get(name, Table(name=name))
            usable = not other.problem and (name, "read") not in self._refused
            wanted = replace(self._connection.session.settings, include=()).covers(name)
            if usable and wanted and _has(other.columns, self._scope.columns(table)):
                yield name

    def _grouped_and_looked_up(
        self, table: str, referring: Sequence[Relation], referenced: Sequence[Relation], whole: Task
    ) -> list[Task] | None:
        if not all(map(self.may_group, referring)):
            return None
        tasks = [self._group(table, same) for same in _grouped(referring, lambda r: r.columns)]
        if len(tasks) > 1:
            # One grouping has no more pages than the table; several together may.
            spare = _at_risk(whole) // len(tasks)
            tasks = [replace(task, page_limit=task.calls + spare + 1) for task in tasks]
        if not referenced:
            return tasks
        look_up = self._look_up(table, referenced)
        return [*tasks, look_up] if look_up else None

    def _group(self, table: str, relations: list[Relation]) -> Task:
        groups = min(self._most_values(relation) or 0 for relation in relations)
        return Task(
            table=table,
            strategy="group",
            relations=tuple(relations),
            through=table,
            calls=_pages(groups, self.access(table).page_rows),
        )

    def _look_up(self, name: str, relations: Sequence[Relation]) -> Task | None:
        table, batch = self._scope.tables[name], self.access(name).look_up_batch
        if not (batch and table.key_origin == "platform" and self._may_economise(name, "look_up")):
            return None
        targets = (t for relation in relations for t in relation.targets if t.table == name)
        values = [self._most_values(relation) for relation in relations]
        if None in values or any(set(target.columns) != set(table.key) for target in targets):
            return None
        calls = ceil(sum(filter(None, values)) / batch)
        return Task(
            table=name, strategy="look_up", relations=tuple(relations), through=name, calls=calls
        )

    def _may_filter_filled(self, table: str, relations: Sequence[Relation]) -> bool:
        return (
            self.access(table).filters_filled
            and self._may_economise(table, "filled_only")
            and not any(relation.where for relation in relations)
            and set(_referring_columns(relations)).isdisjoint(self._scope.tables[table].key)
        )

    def _filled_only(self, table: str, relations: Sequence[Relation]) -> list[Task] | None:
        access, sample = self.access(table), self.samples.get(table)
        rows = access.filled_rows.get(_referring_columns(relations))
        if rows is None and sample:
            rows = ceil((access.rows or 0) * sample.filled_share)
        if rows is None or not relations or not self._may_filter_filled(table, relations):
            return None
        calls = _pages(rows, access.page_rows)
        return [
            Task(
                table=table,
                strategy="filled_only",
                relations=tuple(relations),
                through=table,
                calls=calls,
            )
        ]

    def _most_values(self, relation: Relation) -> int | None:
        """How many distinct values the relation has, or can have if it holds."""
        if relation.id in self.distinct_values:
            return self.distinct_values[relation.id]
        rows = self.access(relation.table).rows
        sizes = [self.access(target.table).rows for target in relation.targets]
        return rows if rows is None or None in sizes else min(rows, sum(filter(None, sizes)))


def _pages(rows: int, page_rows: int | None) -> int:
    return max(1, ceil(rows / (page_rows or ASSUMED_PAGE_ROWS)))


def _referring_columns(relations: Iterable[Relation]) -> Columns:
    return tuple(sorted({column for relation in relations for column in relation.columns}))


def _calls(tasks: Iterable[Task]) -> int:
    return sum(task.calls for task in tasks)


def _at_risk(whole: Task) -> int:
    return max(1, int(whole.calls * _AT_RISK))


def _has(known: Columns, wanted: Columns) -> bool:
    return not known or set(wanted) <= set(known)


def _grouped(
    relations: Iterable[Relation], key: Callable[[Relation], Columns]
) -> Iterable[list[Relation]]:
    groups: dict[Columns, list[Relation]] = {}
    for relation in relations:
        groups.setdefault(key(relation), []).append(relation)
    return groups.values()
