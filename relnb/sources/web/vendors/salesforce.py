"""Salesforce, through the describe and query resources of its REST API."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import cached_property
from itertools import count
from typing import Any

import msgspec
import polars as pl

from relnb.errors import SettingError, SourceError, TableError, suggestion
from relnb.model.declarations import Columns, Schema, Table
from relnb.model.plan import NO_PARTITION
from relnb.sources.connection import Absence, Access
from relnb.sources.record_ids import is_record_id
from relnb.sources.session import Session
from relnb.sources.web.address import Address, count_fitting, escape, with_query
from relnb.sources.web.auth import Auth
from relnb.sources.web.fetch import Refused, Reply
from relnb.sources.web.platform import Layout, WebConnection
from relnb.sources.web.question import Part, Question, Values
from relnb.sources.web.vendors import soql
from relnb.sources.web.vendors.salesforce_layout import (
    ID,
    ID_TYPES,
    Description,
    Field,
    Listed,
    Listing,
    declarations_of,
    usual_objects,
)
from relnb.sources.web.vendors.salesforce_query import PAGE_ROWS, SalesforceQuery
from relnb.sources.web.walk import MAX_PAGES

_VERSION = "v62.0"
_MAX_QUERY = 12_000
"""The address and the headers together may take 16,384 bytes."""
_IDS_A_CALL = _MAX_QUERY // len("'001000000000001AAA',")
_JSON = "application/json"


class Salesforce(WebConnection):
    """An organisation's objects, with their lookups as relations."""

    kind = "salesforce"

    def __init__(
        self,
        url: str,
        headers: Mapping[str, str] | None = None,
        auth: Auth | None = None,
        *,
        objects: Sequence[str] = (),
        sees_all: bool | None = None,
        **options: Any,
    ) -> None:
        """Connect without making a call. The other arguments are those of `OData`.

        Args:
            url: The organisation's address; it may end in an API version, `/services/data/v62.0`.
            objects: Those whose lookups to test. By default, the custom and the main objects.
            sees_all: Whether sharing hides no record from this account. By default, it is asked.
        """
        version = re.search(r"/services/data/(v\d+\.\d)", str(url))
        base = f"{Address(url, {}).origin}/services/data/{version[1] if version else _VERSION}"
        super().__init__(base, headers, auth, **options)
        self._objects = [objects] if isinstance(objects, str) else list(objects)
        self._sees_all = sees_all
        self._mentioned: Columns = ()
        self._described: dict[str, Description] = {}

    def use_schema(self, schema: Schema) -> None:
        self._mentioned = schema.mentioned_tables
        vars(self).pop("layout", None)

    def attach(self, session: Session) -> None:
        if session.settings.include != self.session.settings.include:
            vars(self).pop("layout", None)
        super().attach(session)

    def describe(self) -> Layout:
        spelled = {name.lower(): name for name in self._queryable}
        for name in self._objects:
            if name.lower() not in spelled:
                hint = suggestion(name, self._queryable)
                raise SettingError(f"This account can query no object {name!r}.{hint}")
        settings = self.session.settings
        chosen = self._objects or (
            list(filter(settings.covers, self._queryable))
            if settings.include
            else usual_objects(self._queryable)
        )
        named = (spelled.get(name.lower()) for name in (*chosen, *self._mentioned))
        described = {}
        for name in dict.fromkeys(filter(None, named)):
            if name not in self._described:
                self._described[name] = self._description(name)
            described[name] = self._described[name]
        return Layout(declarations_of(described, self._queryable))

    def fields(self, table: str) -> dict[str, Field]:
        described = self._described[table].fields if table in self._described else []
        return {field.name: field for field in described or [Field(ID, "id")]}

    def query_for(self, question: Question) -> SalesforceQuery:
        return SalesforceQuery(self, question)

    def query_url(
        self,
        table: str,
        columns: str,
        conditions: Sequence[str],
        rest: str = "",
        *,
        deleted_too: bool = False,
    ) -> str:
        """Only `queryAll` gives archived records, which exist as much as any other."""
        archives = {"IsArchived", "IsDeleted"} <= self.fields(table).keys() and not deleted_too
        terms = [*conditions, "IsDeleted = false"] if archives else conditions
        where = " AND ".join(f"({term})" if " OR " in term else term for term in terms)
        statement = f"SELECT {columns} FROM {table}{where and ' WHERE '}{where}{rest}"
        resource = "queryAll" if archives or deleted_too else "query"
        return with_query(f"{self.address.base}/{resource}", [("q", statement)])

    def run(self, url: str, partition: str = NO_PARTITION) -> soql.Result:
        result = self.fetcher.get(url, partition, soql.read_result, _JSON)
        link = result.link and self.address.follow(result.link, url)
        return soql.Result(result.records, link, result.total)

    def abilities(self, table: Table) -> Access:
        return Access(
            counting_calls=1,
            page_rows=PAGE_ROWS,
            look_up_batch=_IDS_A_CALL,
            groups=bool(table.key),
            filters_filled=True,
        )

    def can_hold(self, question: Question, value: Values) -> bool:
        """A malformed id would have the whole call refused; its prefix tells the object."""
        fields, prefix = self.fields(question.table.name), self._prefix(question.table.name)
        return all(
            is_record_id(text) and (column != ID or text.startswith(prefix))
            for column, text in zip(question.match_columns, value, strict=True)
            if column in fields and fields[column].type in ID_TYPES
        )

    def batch_size(self, question: Question) -> int:
        fields, types = self.fields(question.table.name), question.table.types
        for column in question.match_columns:
            if types.get(column) in (None, "date", "other") or not fields[column].filterable:
                return 0
        query, values = self.query_for(question), question.match_values
        if len(question.match_columns) == 1:
            return count_fitting((f"{soql.literal(value)}," for (value,) in values), _MAX_QUERY)
        return count_fitting((f"{query.one_of([value])} OR " for value in values), _MAX_QUERY)

    def fetch_count(self, table: Table, partition: str, any_filled: Columns = ()) -> int | None:
        question = Question(partition=partition, parts=(Part(table, ()),), any_filled=any_filled)
        return self.run(self.query_for(question).count_url(), partition).total

    def explain_absence(self, table: str, partition: str, keys: pl.DataFrame) -> Absence:
        """`queryAll` still finds a record in the recycle bin."""
        texts = keys[ID].cast(pl.String).drop_nulls() if keys.columns == [ID] else ()
        ids = [text for text in texts if is_record_id(text)]
        own = [text for text in ids if text.startswith(self._prefix(table))]
        deleted = 0
        with suppress(Refused):  # Some objects have no recycle bin.
            for start in range(0, len(own), _IDS_A_CALL):
                listed = ",".join(map(soql.literal, own[start : start + _IDS_A_CALL]))
                conditions = [f"{ID} IN ({listed})", "IsDeleted = true"]
                url = self.query_url(table, "count()", conditions, deleted_too=True)
                deleted += self.run(url, partition).total or 0
        # A value that is no id of this object is missing for every account.
        unexplained = (len(own) if keys.columns == [ID] else keys.height) - deleted
        hidden = unexplained if unexplained and not self._views_all_data else 0
        return Absence(deleted=deleted, maybe_hidden=hidden)

    def query(
        self, sql: str, parameters: Sequence[object] = (), fetch_size: int = PAGE_ROWS
    ) -> Iterator[pl.DataFrame]:
        """Stream the answer to one SOQL query, past the page cache, with `?` for each parameter.

        An empty answer is one frame without rows. A column's type may differ from frame to frame.
        """
        columns = soql.selected_columns(sql)
        statement = soql.with_parameters(sql, parameters).strip().removesuffix(";")
        url, followed = with_query(f"{self.address.base}/query", [("q", statement)]), set()
        with closing(self.fetcher):
            for number in count():
                if url in followed or number == MAX_PAGES:
                    raise TableError("The platform's next links do not lead to an end.")
                followed.add(url)
                result = self.run(url)
                frame = soql.frame_of_records(result.records, columns)
                yield from frame.iter_slices(fetch_size) if frame.height or number else [frame]
                if not result.link:
                    return
                url = result.link

    def now(self) -> datetime:
        """The platform's own clock."""

        def told(reply: Reply) -> datetime:
            try:
                return parsedate_to_datetime(reply.response.headers.get("date", ""))
            except ValueError:
                raise SourceError("The platform's answer does not tell the time.") from None

        return self.fetcher.get(f"{self.address.base}/", NO_PARTITION, told, _JSON)

    @cached_property
    def _queryable(self) -> dict[str, Listed]:
        try:
            listing = self._get("sobjects", Listing)
        except TableError as error:
            raise SourceError(f"{self.address.base}/sobjects cannot be read. {error}") from None
        return {each.name: each for each in listing.sobjects if each.queryable}

    @cached_property
    def _views_all_data(self) -> bool:
        if self._sees_all is not None:
            return self._sees_all
        url = self.query_url("UserPermissionAccess", "PermissionsViewAllData", [])
        try:
            return any(row.get("PermissionsViewAllData") is True for row in self.run(url).records)
        except Refused:
            return False

    def _prefix(self, table: str) -> str:
        return self._queryable[table].key_prefix or ""

    def _description(self, name: str) -> Description:
        try:
            return self._get(f"sobjects/{escape(name)}/describe", Description)
        except TableError as error:
            raise SourceError(
                f"{name} cannot be described. {error} To go on without it, list the objects."
            ) from None

    def _get[T](self, path: str, kind: type[T]) -> T:
        def read(reply: Reply) -> T:
            try:
                return msgspec.convert(reply.json(), kind)
            except msgspec.ValidationError:
                raise TableError("The answer is not a description from Salesforce.") from None

        url = f"{self.address.base}/{path}"
        return self.remembered(path, kind, lambda: self.fetcher.get(url, NO_PARTITION, read, _JSON))
