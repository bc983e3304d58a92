"""The methods that web.py times. Each imports what it needs, and returns the job to time.

A job gives the number of lines and of orphans. This file also runs in dlt's environment.
"""

import json
import sys
import time
from functools import partial


def bare_httpx(origin, schema):
    import httpx

    def rows(client, table):
        url = f"{origin}/{table}"
        while url:
            page = json.loads(client.get(url).content)
            yield from page["data"]
            url = page["next"]

    def job():
        with httpx.Client() as client:
            keys = {row["id"] for row in rows(client, "invoices")}
            found = [row["invoice_id"] in keys for row in rows(client, "lines")]
        return len(found), found.count(False)

    return job


def with_relnb(origin, schema, **settings):
    import requests_cache  # noqa: F401

    import relnb
    import relnb.sources.web

    def job():
        (result,) = relnb.check(origin, schema, **settings).report.relations
        return result.filled, result.orphans

    return job


def with_dlt(origin, schema, *, arrow=False, **options):
    import dlt
    import duckdb  # noqa: F401
    import pyarrow
    from dlt.sources.helpers.rest_client import RESTClient
    from dlt.sources.helpers.rest_client.paginators import JSONLinkPaginator
    from dlt.sources.rest_api import rest_api_source

    tables = ["invoices", "lines"]

    def arrow_pages(table):
        client = RESTClient(origin, paginator=JSONLinkPaginator("next"), data_selector="data")
        yield from map(pyarrow.Table.from_pylist, client.paginate(table))

    def job():
        if arrow:
            source = [dlt.resource(arrow_pages(table), name=table) for table in tables]
        else:
            source = rest_api_source({"client": {"base_url": origin}, "resources": tables})
        pipeline = dlt.pipeline("timed", destination="duckdb", dataset_name="books")
        pipeline.run(source, **options)
        with pipeline.sql_client() as database:
            return database.execute_sql(
                "SELECT (SELECT count(*) FROM lines), count(*) "
                "FROM lines ANTI JOIN invoices ON lines.invoice_id = invoices.id"
            )[0]

    return job


METHODS = {
    "httpx": bare_httpx,
    "relnb": with_relnb,
    "relnb_uncached": partial(with_relnb, keep_pages=False),
    "dlt_defaults": with_dlt,
    "dlt_parquet": partial(with_dlt, loader_file_format="parquet"),
    "dlt_arrow": partial(with_dlt, arrow=True),
}

if __name__ == "__main__":
    job = METHODS[sys.argv[1]](sys.argv[2], json.loads(sys.argv[3]))
    start = time.perf_counter()
    counts = job()
    print(json.dumps([time.perf_counter() - start, *counts]))
