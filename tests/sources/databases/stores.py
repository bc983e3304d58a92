"""Put the same frames into files, each database and Spark."""

import os
import shutil
import sys
from contextlib import contextmanager
from uuid import UUID

import polars as pl
import pytest
import sqlalchemy as sa
from sqlalchemy.dialects.sqlite.pysqlite import SQLiteDialect_pysqlite

from relnb.sources.databases.engines import open_engine
from tests.support import require

NO_CASE = (
    "CREATE COLLATION no_case (provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
)
GUID_COLUMN = "guid"
"""A column of this name gets the database's own GUID type, if it has one."""


class OtherDialect(SQLiteDialect_pysqlite):
    """A real database under a name that relnb does not know."""

    name = "other"
    supports_statement_cache = True


sa.dialects.registry.register("other", __name__, "OtherDialect")


def fill_files(folder, frames):
    for name, frame in frames.items():
        frame.write_parquet(folder / f"{name}.parquet")
    return folder


def fill_database(url, frames, collation=None):
    """Text gets `collation`, which the matching rules must see through."""
    engine, metadata = open_engine(url), sa.MetaData()
    has_guids = engine.dialect.name in ("postgresql", "mysql")
    types = {
        pl.Int32: sa.Integer(),
        pl.Int64: sa.BigInteger(),
        pl.Float64: sa.Double(),
        pl.Decimal: sa.Numeric(30, 4),
        pl.String: sa.Text(collation=collation),
        pl.Date: sa.Date(),
        pl.Datetime: sa.DateTime(),
        pl.Boolean: sa.Boolean(),
    }
    with engine.begin() as connection:
        for name, frame in frames.items():
            rows = frame.to_dicts()
            columns = {column: types[dtype.base_type()] for column, dtype in frame.schema.items()}
            if has_guids and GUID_COLUMN in columns:
                columns[GUID_COLUMN] = sa.UUID()
                for row in rows:
                    row[GUID_COLUMN] = row[GUID_COLUMN] and UUID(row[GUID_COLUMN])
            table = sa.Table(name, metadata, *(sa.Column(*column) for column in columns.items()))
            table.create(connection)
            if rows:
                connection.execute(table.insert(), rows)
    return url


def fill_duckdb(path, frames):
    import duckdb

    with duckdb.connect(path) as connection:
        for name, frame in frames.items():
            connection.from_arrow(frame.to_arrow()).create(name)
            for column in frame.select(pl.col(pl.String)).columns:
                type_ = "UUID" if column == GUID_COLUMN else "VARCHAR COLLATE NOCASE"
                connection.execute(f'ALTER TABLE {name} ALTER "{column}" TYPE {type_}')
    return path


def fill_spark(session, frames):
    for name, frame in frames.items():
        table = frame.to_arrow(compat_level=pl.CompatLevel.oldest())
        session.createDataFrame(table).createOrReplaceTempView(name)
    return session


@contextmanager
def spark_cluster(folder):
    """A driver and two executors, each in a process of its own, on loopback."""
    require(shutil.which("java"), "Java")
    import pyspark
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.local.dir": str(folder),
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.leafNodeDefaultParallelism": "1",
        "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        "spark.sql.codegen.wholeStage": "false",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_HOME", os.path.dirname(pyspark.__file__))  # noqa: PTH120
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_SCALA_VERSION", "2.13")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        builder = SparkSession.builder.master("local-cluster[2,1,1024]").appName("tests")
        session = builder.config(map=settings).getOrCreate()
        try:
            yield session
        finally:
            session.stop()
