"""Ask a connection for a table's pages as the declarations describe that table."""

from collections.abc import Iterator
from dataclasses import replace

from relnb.errors import TableError
from relnb.model.declarations import Table
from relnb.model.page import Page
from relnb.sources.connection import Connection, Request


def table_pages(connection: Connection, table: Table, request: Request) -> Iterator[Page]:
    """Yield the pages of a table, or of its parts, with the schema's spellings of empty."""
    if table.problem:
        raise TableError(table.problem)
    for part in table.parts or (request.table,):
        connection.session.raise_if_stopped()
        for page in connection.pages(replace(request, table=part)):
            if table.null_values is not None:
                page = replace(page, null_values=table.null_values)
            yield replace(page, position=None) if table.parts else page
            if page.position is not None or not connection.metered:
                connection.session.raise_if_stopped()  # A table that is paid for may finish.
