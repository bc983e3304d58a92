"""A JSON REST platform, described in the schema file, in arguments or by OpenAPI."""

import os
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

from relnb.errors import SchemaError, SourceError
from relnb.model.declarations import Columns, Declarations, KeyOrigin, Schema, Table
from relnb.sources.connection import Access, Request
from relnb.sources.records import POSITION, Shape, tables_in
from relnb.sources.web.address import count_fitting
from relnb.sources.web.auth import Auth
from relnb.sources.web.endpoint import Description, Endpoint, Resource, read_endpoint
from relnb.sources.web.openapi import read_openapi
from relnb.sources.web.platform import Layout, WebConnection
from relnb.sources.web.question import Question
from relnb.sources.web.rest_query import RestQuery


class Rest(WebConnection):
    """A platform that serves each table as a list of JSON objects."""

    kind = "rest"

    def __init__(
        self,
        url: str,
        headers: Mapping[str, str] | None = None,
        auth: Auth | None = None,
        *,
        tables: Mapping[str, Mapping[str, Any]] | None = None,
        endpoint: Mapping[str, Any] | None = None,
        openapi: str | os.PathLike[str] | None = None,
        **options: Any,
    ) -> None:
        """Connect without making a call. The other arguments are those of `OData`.

        Args:
            tables: Each table's endpoint, with the entries of the schema file.
            endpoint: The entries that all endpoints share.
            openapi: A file, or a URL of the platform itself, that describes the tables.
        """
        super().__init__(url, headers, auth, **options)
        self._given = dict(tables or {})
        self._shared = dict(endpoint or {})
        self._openapi = openapi
        self._schema = Schema()
        self.endpoints: dict[str, Endpoint] = {}

    def use_schema(self, schema: Schema) -> None:
        if schema != self._schema:
            self._schema = schema
            vars(self).pop("layout", None)

    def description(self) -> Description:
        """What the platform says of itself."""
        if self._openapi is None:
            return Description()
        if "://" in str(self._openapi):
            url = self.address.follow(str(self._openapi), self.address.base)
            if not str(self._openapi).startswith(self.address.origin + "/"):
                raise SchemaError("Save an OpenAPI document from another host as a file first.")
            return self.document(url, "application/json, */*", read_openapi)
        try:
            return read_openapi(Path(self._openapi).read_bytes())
        except OSError as error:
            raise SchemaError(f"{self._openapi} cannot be read: {error.strerror}.") from None

    def describe(self) -> Layout:
        said = self.description()
        tables: dict[str, Table] = {}
        lists: dict[str, tuple[str, Columns]] = {}
        nesting = []
        self.endpoints = {}
        for name in self._names(said):
            resource = said.resources.get(name, Resource())
            entry = self._schema.tables.get(name)
            own = {**self._given.get(name, {}), **(entry.endpoint if entry else {})}
            endpoint = read_endpoint(name, {**resource.endpoint, **self._shared, **own})
            self.endpoints[name] = endpoint
            key = (entry.key if entry else ()) or resource.key
            shape = self._shape(name, resource.shape, endpoint)
            for nested in tables_in(name, shape, key):
                types = resource.types if not nested.path else {}
                # Without a list of columns, only reading can tell which exist.
                columns = nested.table.columns if nested.shape.columns else ()
                tables[nested.table.name] = replace(nested.table, columns=columns, types=types)
                if nested.nesting:
                    lists[nested.table.name] = (name, nested.path)
                    nesting.append(nested.nesting)
            origin: KeyOrigin = "platform" if key == resource.key else "schema"
            tables[name] = replace(tables[name], key=key, key_origin=origin if key else None)
        relations = (*said.relations, *nesting)
        return Layout(Declarations(tables=tables, relations=relations, skipped=said.skipped), lists)

    def query_for(self, question: Question) -> RestQuery:
        return RestQuery(self, question)

    def abilities(self, table: Table) -> Access:
        endpoint = self.endpoints[table.name]
        keyed = len(table.key) == 1 and endpoint.look_up_param(table.key[0])
        return Access(
            counting_calls=int(bool(endpoint.total) and endpoint.paging != "single"),
            page_rows=endpoint.size,
            look_up_batch=(endpoint.look_up_batch if keyed else 1) if endpoint.look_up else 0,
        )

    def batch_size(self, question: Question) -> int:
        endpoint = self.endpoints[question.table.name]
        names = [endpoint.look_up_param(column) for column in question.match_columns]
        if None in names or POSITION in question.match_columns:
            return 0
        if len(names) > 1 or endpoint.look_up_batch == 1:
            return 1
        values = [value for (value,) in question.match_values[: endpoint.look_up_batch]]
        if "look_up" in endpoint.repeat:
            return count_fitting(f"&{names[0]}={value}" for value in values)
        # A comma would split a value, and Datasette reads a leading bracket as JSON.
        if any("," in value or value.startswith("[") for value in values):
            return 0
        return count_fitting(f"{value}," for value in values)

    def fetch_count(self, table: Table, partition: str, any_filled: Columns = ()) -> int | None:
        """The total comes with the first page, which the read then finds in the cache."""
        request = Request(
            table=table.name, columns=self.needs.get(table.name, table.key), partition=partition
        )
        return next(self.pages(request)).total_rows

    def vital_columns(self, table: str) -> Columns:
        """The key and the referenced columns of a table, unless its description lists them."""
        declared = self.layout.declarations.tables[table]
        targets = (t for r in self._schema.relations for t in r.targets if t.table == table)
        named = (*declared.key, *(column for target in targets for column in target.columns))
        return tuple(name for name in named if name not in declared.types and name != POSITION)

    def _names(self, said: Description) -> list[str]:
        """The tables that have an endpoint. With shared entries, to name a table is enough."""
        entries = self._schema.tables
        names = [*said.resources, *self._given, *(n for n in entries if entries[n].endpoint)]
        if self._shared and not said.resources:
            names += [name for name in self._schema.mentioned_tables if "." not in name]
        if not names:
            raise SourceError(
                "This REST platform has no tables yet. Give each an endpoint in the schema file, "
                "or name an OpenAPI document."
            )
        return list(dict.fromkeys(names))

    def _shape(self, table: str, described: Shape, endpoint: Endpoint) -> Shape:
        """To mention `table.list` anywhere in the schema file declares that list."""
        shape = deepcopy(described)
        shape.columns.update(dict.fromkeys(endpoint.columns))
        inside = (name for name in self._schema.mentioned_tables if name.startswith(f"{table}."))
        lists = {name.removeprefix(f"{table}."): list[str]() for name in inside} | endpoint.lists
        for path, columns in lists.items():
            holder = shape
            for name in path.split("."):
                holder = holder.lists.setdefault(name, Shape())
            holder.columns.update(dict.fromkeys(columns))
        return shape
