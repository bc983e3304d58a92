"""A Spark session as a source. Spark does the counting, and the driver gets counts and ids."""

import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

import polars as pl

from relnb.sources.connection import describe_source
from relnb.sources.databases.backend import Backend
from relnb.sources.databases.catalogue import Column, Family, Place, Stored, family_of
from relnb.sources.databases.connection import SqlConnection
from relnb.sources.databases.failures import describe_failure
from relnb.sources.databases.link import PAGE_ROWS, Link, Row, frames_of_rows

_FAMILIES: dict[str, Family] = {
    r"(tiny|small|big)?int": "integer",
    r"decimal\(.*\)": "decimal",
    r"float|double": "float",
    r"string.*|(var)?char\(\d+\)": "text",
    r"date": "date",
    r"timestamp(_ntz)?": "moment",
    r"boolean": "boolean",
}


class Spark(SqlConnection):
    """The tables and views of a Spark session.

    Args:
        session: A `SparkSession`, classic or Spark Connect.
        schemas: The schemas to analyse, in place of the current one and the temporary views.
    """

    def __init__(self, session: Any, schemas: str | Sequence[str] | None = None) -> None:
        super().__init__(_SparkBackend(session), schemas)


class _SparkBackend(Backend):
    dialect = "spark"
    quote_mark = "`"
    parallel = 2
    rejoins = True

    def __init__(self, session: Any) -> None:
        self._spark = session
        self.source = describe_source("spark", session.conf.get("spark.app.name", "Spark"))

    def connect(self) -> Link:
        return _SparkLink(self._spark)

    def start(self, link: Link, snapshot: str | None, timeout: float) -> None:
        """Spark has no transactions."""

    def schemas(self, link: Link) -> tuple[str, list[str]]:
        listed = [name.strip("`") for (name,) in link.rows("SHOW SCHEMAS")]
        return self._spark.catalog.currentDatabase(), listed

    def tables(self, link: Link, schemas: Collection[str]) -> list[Stored]:
        current = self._spark.catalog.currentDatabase()
        places = {
            (schema, name): None
            for schema in schemas
            for _, name, temporary in link.rows(f"SHOW TABLES IN {self.quote(schema)}")
            if schema == current or not temporary
        }
        self._current = current
        return [self._table(place) for place in places]

    def views(self, link: Link, schemas: Collection[str]) -> dict[Place, str]:
        return {
            (schema, name): link.rows(f"SHOW CREATE TABLE {self.table_sql((schema, name))}")[0][0]
            for schema in schemas
            for _, name, temporary in link.rows(f"SHOW VIEWS IN {self.quote(schema)}")
            if not temporary
        }

    def notes(self, tables: Collection[Stored]) -> list[str]:
        return ["Spark keeps no snapshot: a table that changes during the read can mislead it."]

    def table_sql(self, place: Place) -> str:
        """A temporary view has no schema, and hides a table of its name, as it does for users."""
        return self.quote(place[1]) if place[0] == self._current else super().table_sql(place)

    def literal(self, text: str) -> str:
        """In hexadecimal where Spark could see an escape or a variable in it."""
        if set(text) & set("'\\$"):
            return f"CAST(X'{text.encode().hex()}' AS STRING)"
        return super().literal(text)

    def as_text(self, sql: str, column: Column) -> str:
        if "collate" in column.type:
            return f"({sql} COLLATE UTF8_BINARY)"
        return f"CAST({sql} AS STRING)"

    def without(self, text: str, characters: str) -> str:
        """Spark takes seconds to plan a dozen nested `REPLACE` calls."""
        return f"TRANSLATE({text}, {self.literal(characters)}, '')"

    def _table(self, place: Place) -> Stored:
        try:
            types = self._spark.table(self.table_sql(place)).dtypes
        except Exception as error:
            return Stored(place, problem=describe_failure(error))
        columns = {name: Column(name, family_of(type_, _FAMILIES), type_) for name, type_ in types}
        return Stored(place, columns=columns)


class _SparkLink(Link):
    """Tags its jobs, so that Stop cancels these and none of the user's."""

    def __init__(self, session: Any) -> None:
        self._spark = session
        self._tag = f"relnb-{uuid.uuid4().hex}"
        if ".connect." in type(session).__module__:
            tagging = session.addTag, session.removeTag, session.interruptTag
        else:
            # A classic session's own tags can be interrupted only by the thread that set them.
            context = session.sparkContext
            tagging = context.addJobTag, context.removeJobTag, context.cancelJobsWithTag
        self._add_tag, self._remove_tag, self._cancel_tagged = tagging

    def run(self, sql: str) -> None:
        self.rows(sql)

    def rows(self, sql: str) -> list[Row]:
        with self._tagged():
            return list(self._spark.sql(sql).collect())

    def frames(
        self, sql: str, parameters: Sequence[object] = (), size: int = PAGE_ROWS
    ) -> Iterator[pl.DataFrame]:
        with self._tagged():
            answer = self._spark.sql(sql)
            rows = answer.toLocalIterator()
        yield from frames_of_rows(answer.columns, lambda: list(islice(rows, size)))

    def interrupt(self) -> None:
        self._cancel_tagged(self._tag)

    def close(self) -> None:
        """The session is the user's."""

    @contextmanager
    def _tagged(self) -> Iterator[None]:
        self._add_tag(self._tag)
        try:
            yield
        finally:
            self._remove_tag(self._tag)
