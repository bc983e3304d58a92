"""A metered platform in memory, whose rows and abilities a test can change at any call."""

from collections import Counter

import polars as pl

from relnb.errors import TableError
from relnb.model.declarations import Declarations, Relation, Table
from relnb.model.page import Page
from relnb.sources.connection import Access, Connection, Unsupported, describe_source
from relnb.sources.session import Paused


def refers(table, column, ref_table, **more):
    return Relation(
        table=table, columns=(column,), ref_table=ref_table, ref_columns=("id",), **more
    )


def rows(count, **columns):
    """Rows with the ids 1 to `count`; each column is a function of the id."""
    return [
        {"id": id, **{name: value(id) for name, value in columns.items()}}
        for id in range(1, count + 1)
    ]


class Platform(Connection):
    metered = True
    free_to_read = False
    source = describe_source("test", "platform")

    def __init__(self, data, relations, *, partitioned=False, page_rows=100, **abilities):
        self.data = data if partitioned else {"": data}
        self.relations = tuple(relations)
        self.page_rows = page_rows
        self.abilities = abilities
        self.ledger = []
        self.refused = set()
        self.refuses_grouping = False
        self.filters_find_nothing = False
        self.calls_allowed = {}
        self.before_call = lambda request: None
        self.equivalents = {}
        self._sizes = {}
        self._columns = {}
        for tables in self.data.values():
            for name, content in tables.items():
                self._columns.setdefault(name, {"id": None}).update(content[0] if content else {})

    def declare(self):
        tables = {
            name: Table(
                name=name,
                columns=tuple(columns),
                key=("id",),
                key_origin="platform",
                equivalents=self.equivalents.get(name, ()),
            )
            for name, columns in self._columns.items()
        }
        return Declarations(tables=tables, relations=self.relations)

    def partitions(self):
        return tuple(filter(None, self.data))

    def access(self, table, partition):
        size = self._sizes.get((partition, table))
        return Access(rows=size, counting_calls=int(size is None), **self.abilities)

    def count_rows(self, table, partition):
        self._call(table, partition, "count")
        self._sizes[partition, table] = len(self.data[partition][table])

    def calls(self, partition=None):
        return sum(partition in (None, paid) for paid, _, _ in self.ledger)

    def asked(self, table, kind="page"):
        return sum(entry[1:] == (table, kind) for entry in self.ledger)

    def pages(self, request):
        if request.grouped and self.refuses_grouping:
            self._call(request.table, request.partition, "group")
            raise Unsupported("501 Not Implemented")
        batches = [None]
        if request.matching is not None:
            batches = list(request.matching.iter_slices(self.abilities["look_up_batch"]))
        first, start = request.resume or (0, 0)
        for number, batch in list(enumerate(batches))[first:]:
            while True:
                self.before_call(request)
                self._call(request.table, request.partition, _kind(request))
                found = self._answer(request, batch)
                end = start + self.page_rows
                position = (number, end) if end < len(found) else (number + 1, 0)
                yield Page(
                    pl.DataFrame(
                        [row for row, _ in found[start:end]], list(request.columns), orient="row"
                    ),
                    weights=pl.Series([n for _, n in found[start:end]], dtype=pl.Int64)
                    if request.grouped
                    else None,
                    position=position if position[0] < len(batches) else None,
                )
                start = position[1]
                if not start:
                    break

    def _answer(self, request, batch):
        found = self.data[request.partition][request.table]
        if batch is not None:
            wanted = set() if self.filters_find_nothing else set(batch.rows())
            found = [row for row in found if tuple(row[c] for c in batch.columns) in wanted]
        if request.any_filled:
            found = [row for row in found if any(row[c] is not None for c in request.any_filled)]
        values = [tuple(row[column] for column in request.columns) for row in found]
        return list(Counter(values).items()) if request.grouped else [(v, 1) for v in values]

    def _call(self, table, partition, kind):
        if self.calls(partition) >= self.calls_allowed.get(partition, float("inf")):
            raise Paused("The day's share is used.", resume_at=1_900_000_000)
        self.ledger.append((partition, table, kind))
        if table in self.refused:
            raise TableError("403 Forbidden: not licensed")


def _kind(request):
    if request.live:
        return "live"
    if request.grouped:
        return "group"
    if request.matching is not None:
        return "look_up"
    return "filled" if request.any_filled else "page"
