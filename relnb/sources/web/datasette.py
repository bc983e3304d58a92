"""A database served by Datasette, which publishes its tables, keys and foreign keys."""

import re

import msgspec

from relnb.errors import SourceError
from relnb.model.declarations import Relation
from relnb.sources.records import Shape
from relnb.sources.web.endpoint import Description, Resource
from relnb.sources.web.rest import Rest

_ENDPOINT = {
    "paging": "cursor",
    "rows": "rows",
    "next": "next",
    "param": "_next",
    "query": {"_shape": "objects", "_size": "max", "_nofacet": 1, "_nosuggest": 1},
    "total": "filtered_table_rows_count",
    "select": "_col",
    "repeat": ["select"],
    "look_up": "{column}__in",
    "look_up_batch": 200,
}


class _ForeignKey(msgspec.Struct):
    column: str
    other_table: str
    other_column: str | None


class _Table(msgspec.Struct):
    name: str
    columns: list[str]
    primary_keys: list[str]
    hidden: bool
    foreign_keys: dict[str, list[_ForeignKey]]


class _Database(msgspec.Struct):
    tables: list[_Table]


class Datasette(Rest):
    """One database of a Datasette server, at an address such as `https://host/chinook`."""

    kind = "datasette"

    def description(self) -> Description:
        return self.document(f"{self.address.base}.json", "application/json", _read_database)


def _read_database(document: bytes) -> Description:
    try:
        database = msgspec.json.decode(document, type=_Database)
    except msgspec.DecodeError:
        raise SourceError("The answer does not describe a database of Datasette.") from None
    tables = {table.name: table for table in database.tables if not table.hidden}
    relations = (
        Relation(
            table=table.name,
            columns=(key.column,),
            ref_table=key.other_table,
            ref_columns=(key.other_column,) if key.other_column else tuple(other.primary_keys),
            origin="platform",
        )
        for table in tables.values()
        for key in table.foreign_keys.get("outgoing", ())
        if (other := tables.get(key.other_table))
    )
    return Description({name: _resource(t) for name, t in tables.items()}, tuple(relations))


def _resource(table: _Table) -> Resource:
    # Datasette writes an unusual byte of a name as `~` and two digits.
    path = re.sub(rb"[^\w-]", lambda byte: b"~%02X" % byte[0][0], table.name.encode()).decode()
    return Resource(
        endpoint={**_ENDPOINT, "path": f"{path}.json"},
        key=tuple(table.primary_keys),
        shape=Shape(dict.fromkeys(table.columns)),
    )
