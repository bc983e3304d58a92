"""A million rows of four columns into PostgreSQL, beside pandas `to_sql` and Polars with ADBC.

Each method creates the table and fills it, on a server with its default settings.
"""

import numpy as np
import polars as pl

import relnb
from relnb.sources.databases.engines import open_engine
from tests.benchmarks.measure import best_of, print_table
from tests.servers import execute, postgres_server

ROWS = 1_000_000


def rows():
    random = np.random.default_rng(1)
    return pl.DataFrame(
        {
            "id": np.arange(ROWS),
            "customer": random.integers(0, 100_000, ROWS),
            "amount": random.random(ROWS).round(4) * 1000,
        }
    ).with_columns(code=pl.format("item-{}", pl.col("id") % 5003))


def main():
    frame = rows()
    in_pandas = frame.to_pandas()
    with postgres_server() as server:
        url = server.url()

        def timed(repeat, job):
            times = []
            for _ in range(repeat):
                execute(url, "DROP TABLE IF EXISTS t", "CHECKPOINT")
                times.append(best_of(1, job))
                assert execute(url, "SELECT count(DISTINCT id) FROM t") == [(ROWS,)]
            return min(times)

        own = timed(5, lambda: relnb.load_table(frame, url, "t"))
        others = {
            "relnb, from pandas": timed(3, lambda: relnb.load_table(in_pandas, url, "t")),
            "Polars with ADBC": timed(5, lambda: frame.write_database("t", url, engine="adbc")),
            "pandas to_sql": timed(1, lambda: in_pandas.to_sql("t", open_engine(url), index=False)),
        }
    print_table(
        ["Method", "Time", "Against relnb"],
        [[name, f"{s:.2f} s", f"{s / own:.2f}x"] for name, s in ({"relnb": own} | others).items()],
    )


if __name__ == "__main__":
    main()
