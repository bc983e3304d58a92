"""The table that is loaded, in one transaction. This class serves any SQLAlchemy dialect."""

import hashlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, ClassVar

import polars as pl
import sqlalchemy as sa
from filelock import FileLock

from relnb.errors import LoadError
from relnb.load.fitting import SqlType, fitted, sql_type
from relnb.private import cache_folder, create_private
from relnb.sources.databases.link import frame_of_rows
from relnb.verify.values import frame_of

Progress = Callable[[int, int], None]
ROW_NUMBER = "relnb_row"
_BATCH_CELLS = 200_000


def named(name: str) -> sa.quoted_name:
    return sa.quoted_name(name, quote=True)


def untyped_table(name: str, columns: Sequence[str], schema: str | None = None) -> sa.TableClause:
    """Without types, so that values pass as they are."""
    own: list[sa.ColumnClause[Any]] = [sa.column(named(column)) for column in columns]
    return sa.table(named(name), *own, schema=named(schema) if schema else None)


class Target:
    """Without transactional DDL, a new table is filled under another name and then renamed."""

    ddl_rolls_back: ClassVar[bool] = False
    locks_rows: ClassVar[bool] = False
    longest_name: ClassVar[int | None] = None
    connection: sa.Connection

    def __init__(
        self, engine: sa.Engine, schema: str | None, name: str, progress: Progress | None
    ) -> None:
        self.engine, self.schema, self.name = engine, schema, name
        self.progress = progress
        self.written_as = name
        self._scratch: list[sa.Table] = []

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Wait for this table's turn. All is committed at the end, or nothing is."""
        with ExitStack() as held:
            self.connection = self.connect(held)
            try:
                yield
                if self.written_as != self.name:
                    self.put_in_place()
                self.connection.commit()
            finally:
                self._tidy()

    def connect(self, held: ExitStack) -> sa.Connection:
        """Connect and take the turn, here by a lock that holds on this machine only."""
        path = cache_folder(None) / "turns" / self.digest(self.turn_name())
        create_private(path)
        held.enter_context(FileLock(path))
        return held.enter_context(self.engine.connect())

    def turn_name(self) -> str:
        return f"{self.engine.url.host}/{self.engine.url.database}/{self.schema}.{self.name}"

    def digest(self, text: str) -> str:
        return hashlib.sha256(text.casefold().encode()).hexdigest()[:15]

    def exists(self) -> bool:
        return sa.inspect(self.connection).has_table(self.name, self.schema)

    def types(self) -> dict[str, SqlType]:
        with warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):
            columns = sa.inspect(self.connection).get_columns(named(self.name), self.schema)
        return {column["name"]: column["type"] for column in columns}

    def foreign_keys(self) -> dict[str, Sequence[Any]]:
        """By table, those of the target's schema."""
        found = sa.inspect(self.connection).get_multi_foreign_keys(self.schema)
        return {name: keys for (_, name), keys in found.items()}

    def type_for(self, column: pl.Series) -> SqlType:
        return sql_type(column)

    def fit(self, column: pl.Series, target: SqlType) -> pl.Series:
        return fitted(column, target)

    def table(self, columns: Sequence[str], name: str | None = None) -> sa.TableClause:
        return untyped_table(name or self.written_as, columns, self.schema)

    def quoted(self, table: sa.TableClause) -> str:
        """As a statement with parameters needs it."""
        return str(self.connection.dialect.identifier_preparer.format_table(table))

    def listed(self, table: sa.TableClause) -> str:
        quote = self.connection.dialect.identifier_preparer.quote_identifier
        return ", ".join(quote(column.name) for column in table.c)

    def run(self, sql: str) -> sa.CursorResult[Any]:
        """Run a statement whose names come from `quoted` and `listed`."""
        return self.connection.exec_driver_sql(sql)

    def create(self, types: dict[str, SqlType], *, replacing: bool) -> None:
        for name in (self.name, *types):
            if not name or len(name.encode()) > (self.longest_name or len(name.encode())):
                raise LoadError(f"The name {name!r} is empty, or too long for this database.")
        if not self.ddl_rolls_back:
            if replacing:
                self.allow_replacing()
            self.written_as = self.scratch_name("new")
        elif replacing:
            self.run(f"DROP TABLE {self.quoted(self.table(()))}")
        columns = (sa.Column(named(name), kind) for name, kind in types.items())
        table = sa.Table(
            named(self.written_as),
            sa.MetaData(),
            *columns,
            schema=self.table(()).schema,
            mysql_engine="InnoDB",
            mariadb_engine="InnoDB",
        )
        self._create(table, scratch=not self.ddl_rolls_back)

    def allow_replacing(self) -> None:
        raise LoadError(
            "This database cannot replace a table in one step, so a failed load could lose it. "
            "Use the mode update, or drop the table yourself."
        )

    def put_in_place(self) -> None:
        name = self.connection.dialect.identifier_preparer.quote_identifier(self.name)
        self.run(f"ALTER TABLE {self.quoted(self.table(()))} RENAME TO {name}")

    def scratch_name(self, role: str) -> str:
        """The same for every load of this table, so the next one removes what a kill left."""
        return f"relnb_{role}_{self.digest(f'{self.schema}.{self.name}')}"

    def stage(self, role: str, columns: Sequence[pl.Series], keys: Sequence[str]) -> sa.TableClause:
        """Put rows beside the target, with its types and collations, and number them."""
        stage = self.empty_stage(self.scratch_name(role), [c.name for c in columns], keys)
        numbers = pl.int_range(len(columns[0]), eager=True).alias(ROW_NUMBER)
        self.insert([*columns, numbers], stage)
        return stage

    def empty_stage(self, name: str, columns: Sequence[str], keys: Sequence[str]) -> sa.TableClause:
        types = self.types()
        own = (sa.Column(named(column), types[column]) for column in columns)
        numbers = sa.Column(named(ROW_NUMBER), sa.BigInteger)
        table = sa.Table(named(name), sa.MetaData(), *own, numbers)
        self._create(table, scratch=True)
        return untyped_table(name, [*columns, ROW_NUMBER])

    def insert(self, columns: Sequence[pl.Series], into: sa.TableClause | None = None) -> int:
        frame, done = frame_of(columns), 0
        table = self.table([column.name for column in columns]) if into is None else into
        with self.writer(table) as write:
            for batch in frame.iter_slices(max(1, _BATCH_CELLS // frame.width)):
                write(batch)
                done += batch.height
                if self.progress:
                    self.progress(done, frame.height)
        return frame.height

    @contextmanager
    def writer(self, table: sa.TableClause) -> Iterator[Callable[[pl.DataFrame], object]]:
        """The quickest way to add batches of rows."""
        names = [column.name for column in table.c]
        yield lambda batch: self.connection.execute(
            table.insert(), [dict(zip(names, row, strict=True)) for row in batch.iter_rows()]
        )

    def change(self, statement: sa.Executable) -> int:
        """Run an update or delete, and count the rows that it found."""
        return self.connection.execute(statement).rowcount

    def fetch(self, query: sa.Select[Any]) -> pl.DataFrame:
        """A frame whose columns are named by position."""
        return frame_of_rows(self.connection.execute(query).all(), len(query.selected_columns))

    def _create(self, table: sa.Table, *, scratch: bool) -> None:
        if scratch:
            self._scratch.append(table)
            if not self.ddl_rolls_back:
                table.drop(self.connection, checkfirst=True)
        self.connection.execute(sa.schema.CreateTable(table))

    def _tidy(self) -> None:
        """Whatever is left when this fails is removed by the next load."""
        try:
            self.connection.rollback()
            for table in self._scratch:
                table.drop(self.connection, checkfirst=True)
            self.connection.commit()
        except sa.exc.SQLAlchemyError:
            self.connection.invalidate()
