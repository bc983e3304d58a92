"""What differs between databases: how loads take turns, their types, and their bulk paths."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from relnb.errors import LoadError
from relnb.load.fitting import SqlType, as_text, floats, sql_type
from relnb.load.target import ROW_NUMBER, Target, untyped_table

Writer = Iterator[Callable[[pl.DataFrame], object]]
_A_DAY = 86_400
_INDEXED_CHARACTERS = 40


class _CopiesColumns(Target):
    """A database that makes a temporary table from a query, collations and all."""

    isolation = "READ COMMITTED"

    def connect(self, held: ExitStack) -> sa.Connection:
        self._held = held
        connection = held.enter_context(self.engine.connect())
        # An engine of the user's may be set to commit every statement.
        return connection.execution_options(isolation_level=self.isolation)

    def empty_stage(self, name: str, columns: Sequence[str], keys: Sequence[str]) -> sa.TableClause:
        table, stage = self.table(columns), untyped_table(name, [*columns, ROW_NUMBER])
        self.run(
            f"CREATE TEMPORARY TABLE {name} {self.stage_index(keys)} AS "
            f"SELECT {self.listed(table)}, 0 AS {ROW_NUMBER} FROM {self.quoted(table)} WHERE 1 = 0"
        )
        self._held.callback(self.quietly, f"DROP TABLE IF EXISTS {name}")
        return stage

    def stage_index(self, keys: Sequence[str]) -> str:
        return ""

    def quietly(self, sql: str) -> None:
        """Undo something on a connection that goes back to a pool, unless it is lost anyway."""
        with suppress(sa.exc.SQLAlchemyError):
            self.run(sql)
            self.connection.commit()


class _Postgres(_CopiesColumns):
    ddl_rolls_back = True
    locks_rows = True
    longest_name = 63

    def connect(self, held: ExitStack) -> sa.Connection:
        connection = super().connect(held)
        turn = int(self.digest(self.name), 16)
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(turn)))
        return connection

    def type_for(self, column: pl.Series) -> SqlType:
        return sa.Numeric() if column.dtype.is_decimal() else sql_type(column)

    def stage(self, role: str, columns: Sequence[pl.Series], keys: Sequence[str]) -> sa.TableClause:
        stage = super().stage(role, columns, keys)
        self.run(f"ANALYZE {self.quoted(stage)}")
        return stage

    @contextmanager
    def writer(self, table: sa.TableClause) -> Writer:
        if self.engine.driver != "psycopg":
            with super().writer(table) as write:
                yield write
            return
        sql = f"COPY {self.quoted(table)} ({self.listed(table)}) FROM STDIN (FORMAT csv)"
        driver: Any = self.connection.connection.driver_connection
        with driver.cursor() as cursor, cursor.copy(sql % ()) as copy:
            yield lambda batch: copy.write(_as_csv(batch))


def _as_csv(batch: pl.DataFrame) -> memoryview:
    hexed = pl.lit("\\x") + pl.col(pl.Binary).bin.encode("hex")
    buffer = io.BytesIO()
    batch.with_columns(hexed.name.keep()).write_csv(
        buffer,
        include_header=False,
        # A lone \. on a line would end the copy.
        quote_style="non_numeric" if batch.width == 1 else "necessary",
    )
    return buffer.getbuffer()


class _Mysql(_CopiesColumns):
    """`LOAD DATA LOCAL` turns errors into warnings, so rows go as many-row inserts."""

    locks_rows = True

    def connect(self, held: ExitStack) -> sa.Connection:
        self.connection = super().connect(held)
        turn = f"'relnb_{self.digest(self.name)}'"
        if not self.run(f"SELECT GET_LOCK({turn}, {_A_DAY})").scalar():
            raise LoadError(f"Another load of {self.name} did not end within a day.")
        held.callback(self.quietly, f"DO RELEASE_LOCK({turn})")
        self.run(
            "SET @relnb_mode = @@sql_mode, sql_mode = CONCAT(@@sql_mode, ',STRICT_ALL_TABLES')"
        )
        held.callback(self.quietly, "SET sql_mode = @relnb_mode")
        return self.connection

    def types(self) -> dict[str, SqlType]:
        engine = self._ask(
            "SELECT e.engine FROM information_schema.tables t "
            "JOIN information_schema.engines e ON e.engine = t.engine AND e.transactions <> 'YES' "
            "WHERE t.table_schema = coalesce(:schema, database()) AND t.table_name = :name"
        )
        if engine:
            raise LoadError(f"{self.name} is a {engine} table, on which a load cannot be undone.")
        return super().types()

    def type_for(self, column: pl.Series) -> SqlType:
        own: dict[type[SqlType], SqlType] = {
            sa.Text: mysql.LONGTEXT(charset="utf8mb4", collation="utf8mb4_bin"),
            sa.LargeBinary: mysql.LONGBLOB(),
            sa.DateTime: mysql.DATETIME(fsp=6),
            sa.Time: mysql.TIME(fsp=6),
        }
        plain = sql_type(column)
        return own.get(type(plain), plain)

    def allow_replacing(self) -> None:
        if child := self._ask(
            "SELECT table_name FROM information_schema.referential_constraints "
            "WHERE unique_constraint_schema = coalesce(:schema, database()) "
            "AND referenced_table_name = :name AND table_name <> :name"
        ):
            raise LoadError(f"{self.name} cannot be dropped, since {child} refers to it.")

    def put_in_place(self) -> None:
        new, own, old = (
            self.quoted(self.table((), name))
            for name in (self.written_as, self.name, self.scratch_name("old"))
        )
        self.run(f"DROP TABLE IF EXISTS {old}")
        self.run(f"RENAME TABLE {f'{own} TO {old}, ' if self.exists() else ''}{new} TO {own}")
        self.quietly(f"DROP TABLE IF EXISTS {old}")

    def stage_index(self, keys: Sequence[str]) -> str:
        types = self.types()
        parts = [self.listed(self.table([key])) + _index_prefix(types[key]) for key in keys[:8]]
        return f"({ROW_NUMBER} BIGINT, KEY ({', '.join(parts)}))"

    @contextmanager
    def writer(self, table: sa.TableClause) -> Writer:
        marks = ", ".join(["%s"] * len(table.c))
        sql = f"INSERT INTO {self.quoted(table)} ({self.listed(table)}) VALUES ({marks})"
        yield lambda batch: self.connection.exec_driver_sql(sql, batch.rows())

    def _ask(self, sql: str) -> object:
        return self.connection.scalar(sa.text(sql), {"schema": self.schema, "name": self.name})


def _index_prefix(kind: SqlType) -> str:
    """MySQL indexes only the start of a long value, and must be told how much."""
    if isinstance(kind, sa.Enum) or not isinstance(kind, sa.String | sa.types._Binary):
        return ""
    return "" if kind.length and kind.length <= _INDEXED_CHARACTERS else f"({_INDEXED_CHARACTERS})"


class _Sqlite(_CopiesColumns):
    """Any SQLite column holds any value, but one of a numeric type turns text into a number."""

    ddl_rolls_back = True
    isolation = "SERIALIZABLE"

    def connect(self, held: ExitStack) -> sa.Connection:
        self.connection = super().connect(held)
        waited = self.run("PRAGMA busy_timeout").scalar()
        self.run(f"PRAGMA busy_timeout = {_A_DAY * 1000}")
        held.callback(self.quietly, f"PRAGMA busy_timeout = {waited}")
        driver: Any = self.connection.connection.driver_connection
        if not driver.in_transaction:
            self.run("BEGIN IMMEDIATE")
        return self.connection

    def type_for(self, column: pl.Series) -> SqlType:
        plain = sql_type(column)
        try:
            self.fit(column, plain)
        except LoadError:
            return sa.Text()  # Too many digits for SQLite's numbers.
        return plain

    def fit(self, column: pl.Series, target: SqlType) -> pl.Series:
        if isinstance(target, sa.Integer | sa.Numeric | sa.Float):
            with suppress(LoadError):
                if not isinstance(target, sa.Float):
                    return super().fit(column, sa.BigInteger())
            return floats(column)
        if isinstance(target, sa.Boolean):
            return super().fit(column, target)
        if isinstance(target, sa.String) or column.dtype.is_temporal() or column.dtype.is_decimal():
            return as_text(column)
        return column

    def stage(self, role: str, columns: Sequence[pl.Series], keys: Sequence[str]) -> sa.TableClause:
        stage = super().stage(role, columns, keys)
        self.run(f"CREATE INDEX {stage.name}_key ON {stage.name} ({self.listed(self.table(keys))})")
        return stage

    @contextmanager
    def writer(self, table: sa.TableClause) -> Writer:
        marks = ", ".join("?" * len(table.c))
        sql = f"INSERT INTO {self.quoted(table)} ({self.listed(table)}) VALUES ({marks})"
        driver: Any = self.connection.connection.driver_connection
        yield lambda batch: driver.executemany(sql, batch.iter_rows())


class _Duckdb(_CopiesColumns):
    """One process at a time can write a DuckDB file, so all its loads take turns."""

    ddl_rolls_back = True

    def connect(self, held: ExitStack) -> sa.Connection:
        self._held = held
        return Target.connect(self, held)

    def turn_name(self) -> str:
        return str(Path(self.engine.url.database or "").resolve())

    def exists(self) -> bool:
        query = sa.text(
            "SELECT count(*) FROM information_schema.tables "
            "WHERE table_catalog = current_database() "
            "AND lower(table_schema) = lower(coalesce(:schema, current_schema())) "
            "AND lower(table_name) = lower(:name)"
        )
        return bool(self.connection.scalar(query, {"schema": self.schema, "name": self.name}))

    def types(self) -> dict[str, SqlType]:
        described = self.run(f"DESCRIBE {self.quoted(self.table(()))}")
        return {column.column_name: _duckdb_type(column.column_type) for column in described}

    def foreign_keys(self) -> dict[str, Sequence[Any]]:
        query = sa.text(
            "SELECT table_name, constraint_column_names AS constrained_columns, "
            "referenced_table AS referred_table, referenced_column_names AS referred_columns "
            "FROM duckdb_constraints() WHERE constraint_type = 'FOREIGN KEY' "
            "AND schema_name = coalesce(:schema, current_schema())"
        )
        keys = self.connection.execute(query, {"schema": self.schema}).mappings().all()
        names = {key["table_name"] for key in keys}
        return {name: [key for key in keys if key["table_name"] == name] for name in names}

    def change(self, statement: sa.Executable) -> int:
        return int(self.connection.execute(statement).scalar_one())

    @contextmanager
    def writer(self, table: sa.TableClause) -> Writer:
        driver: Any = self.connection.connection.driver_connection

        def write(batch: pl.DataFrame) -> None:
            driver.register("relnb_batch", batch.to_arrow())
            self.run(f"INSERT INTO {self.quoted(table)} ({self.listed(table)}) FROM relnb_batch")
            driver.unregister("relnb_batch")

        yield write


def _duckdb_type(written: str) -> SqlType:
    name, _, arguments = written.removesuffix(")").partition("(")
    if name == "DECIMAL":
        precision, scale = map(int, arguments.split(","))
        return sa.Numeric(precision, scale)
    if name.endswith(("INT", "INTEGER")):
        return sa.Numeric(38, 0) if "HUGE" in name or name == "UBIGINT" else sa.BigInteger()
    if name in ("TIMESTAMP_S", "TIMESTAMP_MS"):
        return mysql.DATETIME(fsp=3 if name == "TIMESTAMP_MS" else 0)
    if name.startswith("TIMESTAMP"):
        return sa.DateTime(timezone="ZONE" in name)
    plain: dict[str, SqlType] = {
        "BOOLEAN": sa.Boolean(),
        "DATE": sa.Date(),
        "DOUBLE": sa.Double(),
        "FLOAT": sa.REAL(),
        "TIME": sa.Time(),
        "VARCHAR": sa.Text(),
    }
    return plain.get(name, sa.types.NullType())


class _SqlServer(Target):
    ddl_rolls_back = True


TARGETS: dict[str, type[Target]] = {
    "postgresql": _Postgres,
    "mysql": _Mysql,
    "mariadb": _Mysql,
    "sqlite": _Sqlite,
    "duckdb": _Duckdb,
    "mssql": _SqlServer,
}
