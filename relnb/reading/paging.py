"""Ask a connection for a table's pages as the declarations describe that table."""

from collections.abc import Iterator
from dataclasses import replace

from relnb.errors import TableError
from relnb.model.declarations import Table
from relnb.model.page import Page
from relnb.sources.connection import Connection, Request, Unsupported
from relnb.sources.record_ids import long_ids


def table_pages(connection: Connection, table: Table, request: Request) -> Iterator[Page]:
    """Yield the pages of a table, or of its parts, with the schema's spellings of empty."""
    if table.problem:
        raise TableError(table.problem)
    if request.matching is not None and set(request.matching.columns) & set(table.record_ids):
        raise Unsupported("These ids may be written in either of two forms.")
    for part in table.parts or (request.table,):
        connection.session.raise_if_stopped()
        for page in connection.pages(replace(request, table=part)):
            if table.null_values is not None:
                page = replace(page, null_values=table.null_values)
            if ids := [page.frame[name] for name in table.record_ids if name in page.frame]:
                page = replace(page, frame=page.frame.with_columns(map(long_ids, ids)))
            yield replace(page, position=None) if table.parts else page
            if page.position is not None or not connection.metered:
                connection.session.raise_if_stopped()  # A table that is paid for may finish.
