"""One question to Salesforce, as SOQL."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import polars as pl

from relnb.sources.cells import column_of
from relnb.sources.connection import Unsupported
from relnb.sources.record_ids import EMPTY_ID
from relnb.sources.records import Row, values_of
from relnb.sources.web.question import Question, Values
from relnb.sources.web.values import whole_number
from relnb.sources.web.vendors.salesforce_layout import ID, ID_TYPES
from relnb.sources.web.vendors.soql import literal
from relnb.sources.web.walk import Answer, Cursor, Query

if TYPE_CHECKING:
    from relnb.sources.web.vendors.salesforce import Salesforce

PAGE_ROWS = 2000
_WEIGHT = "n"
_SAMPLE_ROWS = 20


class SalesforceQuery(Query):
    """Asks an object for records, in the order of their ids, so that a read can go on by id."""

    def __init__(self, platform: Salesforce, question: Question) -> None:
        self.platform = platform
        self.question = question
        self.fields = platform.fields(question.table.name)
        by_id = ID in self.fields and self.fields[ID].sortable and self.fields[ID].filterable
        self.key = (ID,) if by_id and not question.grouped else ()

    @property
    def url(self) -> str:
        return self._url()

    def count_url(self) -> str:
        return self.platform.query_url(self.question.table.name, "count()", self._conditions())

    def one_of(self, values: Sequence[Values]) -> str:
        columns = self.question.match_columns
        if len(columns) == 1:
            return f"{columns[0]} IN ({','.join(self._literal(columns[0], v) for (v,) in values)})"
        pairs = (zip(columns, value, strict=True) for value in values)
        terms = (" AND ".join(f"{c} = {self._literal(c, v)}" for c, v in pair) for pair in pairs)
        return " OR ".join(f"({term})" for term in terms)

    def first(self) -> Answer:
        if self.question.grouped and not all(map(self._groups_exactly, self.question.columns)):
            raise Unsupported("Salesforce groups only ids and numbers as relnb compares them.")
        return self.fetch(Cursor(self.url, self.url))

    def fetch(self, cursor: Cursor) -> Answer:
        result = self.platform.run(cursor.url, self.question.partition)
        rows, link, total = result.records, result.link, result.total
        if self.question.grouped:
            link, total = link or self._further_groups(rows), None
        following = cursor.then(link, len(rows), total) if link else None
        return Answer.of(rows, cursor, following, total)

    def frames(self, rows: list[Row], start: int) -> list[pl.DataFrame]:
        frame = self.question.parts[0].frame(rows, start)
        ids = [name for name in frame.columns if self._is_id(name)]
        frames = [frame.with_columns(pl.col(ids).cast(pl.String).replace(EMPTY_ID, None))]
        if self.question.grouped:
            weights = [whole_number(weight) for weight in values_of(rows, _WEIGHT)]
            if None in weights:
                raise Unsupported("Salesforce gives no counts with its groups.")
            frames.append(column_of(_WEIGHT, weights).cast(pl.Int64).to_frame())
        return frames

    def overlaps(self, following: Cursor, last: pl.DataFrame) -> Iterator[Cursor]:
        """A query locator expires; an id does not."""
        url = self._url(f"{ID} >= {literal(last[ID][-1])}")
        remaining = following.total and following.total - following.offset + 1
        yield Cursor(url, url, total=remaining, by_key=True)

    def _further_groups(self, rows: list[Row]) -> str | None:
        """Groups have no query locator, so the next query starts after the last of them."""
        column, *others = self.question.columns
        if others or len(rows) < PAGE_ROWS or rows[-1].get(column) is None:
            return None
        return self._url(f"{column} > {literal(rows[-1][column])}")

    def _conditions(self) -> list[str]:
        question = self.question
        if question.match_columns:
            return [self.one_of(question.match_values)]
        filled = " OR ".join(f"{column} != null" for column in question.any_filled)
        return [filled] if filled else []

    def _url(self, *more: str) -> str:
        question, columns = self.question, ", ".join(self.question.columns)
        rest = f" ORDER BY {ID}" if self.key else ""
        if question.grouped:
            rest = f" GROUP BY {columns} ORDER BY {columns} LIMIT {PAGE_ROWS}"
            columns += f", COUNT({ID}) {_WEIGHT}"
        elif question.sample:
            rest += f" LIMIT {_SAMPLE_ROWS}"
        conditions = [*self._conditions(), *more]
        return self.platform.query_url(question.table.name, columns, conditions, rest)

    def _is_id(self, column: str) -> bool:
        return column in self.fields and self.fields[column].type in ID_TYPES

    def _groups_exactly(self, column: str) -> bool:
        """Text is grouped without regard to letter case."""
        field = self.fields.get(column)
        return field is not None and field.groupable and field.type in (*ID_TYPES, "int")

    def _literal(self, column: str, text: str) -> str:
        return literal(text) if self.question.table.types.get(column) == "text" else text
