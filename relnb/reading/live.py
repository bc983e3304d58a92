"""Ask the platform again, past the cache, before a relation is contradicted.

Two tables of a live system are never read at one instant. A parent that was added, or a child
that was changed or deleted in between, looks like an exception and is none.
"""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from relnb.model.counts import Example
from relnb.model.declarations import Columns, Relation, Target
from relnb.model.page import Page
from relnb.model.wording import counted
from relnb.reading.paging import table_pages
from relnb.reading.scope import Scope
from relnb.sources.connection import Connection, Request, Unsupported
from relnb.verify import Verifier

_BATCH = 20
_REFERRING = "\0referring"


@dataclass(frozen=True)
class Answer:
    """What a live check made of some offending rows."""

    cleared: list[int]
    confirmed: bool = False
    examples: tuple[Example, ...] = ()


@dataclass(frozen=True)
class Missing:
    """What the platform tells of the referenced rows that it does not give."""

    undecided: bool = False
    """Each of them may only be hidden from this account."""
    notes: tuple[str, ...] = ()


class LiveCheck:
    """The live checks of one relation in one partition."""

    def __init__(
        self, connection: Connection, scope: Scope, partition: str, relation: Relation
    ) -> None:
        self._connection = connection
        self._scope = scope
        self._partition = partition
        self._relation = relation
        self._unfilterable: set[str] = set()
        self._referenced: dict[Target, list[Page]] = {}

    def check(self, offenders: pl.DataFrame, witness: pl.DataFrame | None) -> Answer:
        """Look at the first offenders, as many as about two calls can settle.

        `witness` is any row of the referring table, to tell deleted rows from a filter that fails.
        """
        filterable = all(map(self._takes_filters, self._relation.tables))
        batch = offenders.head(_BATCH) if filterable else offenders
        suspects = batch if filterable or not self._referenced else self._still_offending(batch)
        if suspects.height:
            self._ask_referenced(suspects, self._relation.targets)
            suspects = self._still_offending(suspects)
        cleared = batch.join(suspects, on="_row", how="anti")["_row"].to_list()
        answer = self._ask_referring(suspects, witness) if suspects.height else Answer([])
        return replace(answer, cleared=cleared + answer.cleared)

    def explain(self, offenders: pl.DataFrame) -> Missing:
        """Ask whether the rows that orphans refer to are deleted, or may be hidden."""
        orphans = offenders.filter(pl.col("_problem") == "orphan")
        values = orphans.select(self._relation.columns).unique(maintain_order=True)
        deleted = hidden = 0
        for target in self._relation.targets if values.height else ():
            keys = _named(values, target.columns)
            absence = self._connection.explain_absence(target.table, self._partition, keys)
            deleted, hidden = deleted + absence.deleted, hidden + absence.maybe_hidden
        states = {"deleted": deleted, "possibly only hidden from this account": hidden}
        return Missing(
            undecided=orphans.height == offenders.height and hidden >= values.height > 0,
            notes=tuple(
                f"{counted(rows, 'referenced row is', 'referenced rows are')} {state}."
                for state, rows in states.items()
                if rows
            ),
        )

    def repeats(self, values: pl.DataFrame) -> bool:
        """Whether referenced values that came on two pages really belong to two rows."""
        for target in self._relation.targets:
            self._referenced[target] = list(self._rows(target.table, target.columns, values))
        relation = replace(self._relation, table=_REFERRING)
        with closing(self._verifier(relation)) as verifier:
            verifier.finish(_REFERRING)
            return verifier.counts(relation).ref_repeats > 0

    def _still_offending(self, offenders: pl.DataFrame) -> pl.DataFrame:
        rows = offenders.drop("_row", "_problem")
        still, _ = self._test(replace(self._relation, where=None), Page(rows))
        return offenders[still["_row"] - 1]

    def _ask_referring(self, suspects: pl.DataFrame, witness: pl.DataFrame | None) -> Answer:
        relation = self._relation
        key = self._scope.tables[relation.table].key
        by_key = bool(key) and not any(suspects[column].has_nulls() for column in key)
        columns = key if by_key else relation.columns
        in_one_answer = by_key and self._takes_filters(relation.table)
        if not by_key and self._takes_filters(relation.table):
            suspects = _among(suspects, suspects.head(1), columns)  # A value may fill many pages.
        gone, examples, seen, confirmed = suspects, [], 0, False
        for page in self._rows(relation.table, columns, suspects.select(columns)):
            seen += page.frame.height
            if _among(page.frame, suspects, relation.columns, "anti").height:
                filterable = [t for t in relation.targets if self._takes_filters(t.table)]
                self._ask_referenced(page.frame, filterable)  # It now refers to something else.
            still, found = self._test(relation, page)
            examples += found
            confirmed |= still.height > 0
            if confirmed and not (in_one_answer and self._takes_filters(relation.table)):
                return Answer([], True, tuple(examples))
            if still.height:
                gone = _among(gone, still, columns, "anti")
        if not seen and self._takes_filters(relation.table) and not self._finds(witness, columns):
            self._unfilterable.add(relation.table)
            return self._ask_referring(suspects, witness)
        return Answer(gone["_row"].to_list(), confirmed, tuple(examples))

    def _finds(self, witness: pl.DataFrame | None, columns: Columns) -> bool:
        if witness is None or not set(columns) <= set(witness.columns):
            return False
        values = witness.select(columns).drop_nulls().head(1)
        pages = self._rows(self._relation.table, columns, values) if values.height else ()
        return any(page.frame.height for page in pages)

    def _ask_referenced(self, rows: pl.DataFrame, targets: Iterable[Target]) -> None:
        values = rows.select(self._relation.columns).drop_nulls()
        for target in targets:
            self._referenced[target] = list(self._fetch(target.table, target.columns, values))

    def _takes_filters(self, table: str) -> bool:
        if self._scope.tables[table].parts:
            return False
        access = self._connection.access(table, self._partition)
        return access.look_up_batch > 0 and table not in self._unfilterable

    def _rows(self, table: str, columns: Columns, values: pl.DataFrame) -> Iterator[Page]:
        """Only the rows that hold `values`, which came from these very columns."""
        for page in self._fetch(table, columns, values):
            if not self._takes_filters(table):
                page = replace(page, frame=_among(page.frame, _named(values, columns), columns))
            yield page

    def _fetch(self, name: str, columns: Columns, values: pl.DataFrame) -> Iterator[Page]:
        """The rows that hold `values` now; where the platform cannot filter, the whole table."""
        table = self._scope.tables[name]
        request = Request(
            table=name,
            columns=self._scope.columns(name, [self._relation]),
            partition=self._partition,
            live=True,
            unfiltered=name != self._relation.table,
        )
        if self._takes_filters(name):
            matching = _named(values, columns).unique(maintain_order=True)
            try:
                yield from table_pages(self._connection, table, replace(request, matching=matching))
                return
            except Unsupported:
                self._unfilterable.add(name)
        # A whole table may take days. Its pages serve only for these values, in this order.
        before = [pages[-1].fetched_at for pages in self._referenced.values() if pages]
        asked = repr((self._relation.id, values.rows(), before)).encode()
        occasion = hashlib.sha256(asked).hexdigest()
        yield from table_pages(self._connection, table, replace(request, occasion=occasion))

    def _verifier(self, relation: Relation) -> Verifier:
        """A verifier of the relation that holds the live referenced rows."""
        tables = {target.table: self._scope.tables[target.table] for target in relation.targets}
        referring = replace(self._scope.tables[self._relation.table], name=_REFERRING)
        verifier = Verifier(
            [relation],
            tables | {_REFERRING: referring},
            examples=self._connection.session.settings.examples,
            keep_offenders=True,
        )
        for target, pages in self._referenced.items():
            for page in pages:
                verifier.add(target.table, page)
        for name in tables:
            verifier.finish(name)
        return verifier

    def _test(self, relation: Relation, page: Page) -> tuple[pl.DataFrame, list[Example]]:
        relation = replace(relation, table=_REFERRING)
        with closing(self._verifier(relation)) as verifier:
            verifier.add(_REFERRING, page)
            verifier.finish(_REFERRING)
            examples = verifier.counts(relation).examples
            found = [replace(e, position=None) for e in examples if e.problem != "repeated"]
            return verifier.offenders(relation), found


def _named(values: pl.DataFrame, columns: Columns) -> pl.DataFrame:
    return values.rename(dict(zip(values.columns, columns, strict=True)))


def _among(
    rows: pl.DataFrame,
    others: pl.DataFrame,
    columns: Columns,
    how: Literal["semi", "anti"] = "semi",
) -> pl.DataFrame:
    """Compare as text, since two answers need not agree on a column's type."""
    as_text = [pl.col(column).cast(pl.String) for column in columns]
    return rows.join(others, on=as_text, how=how, maintain_order="left")
