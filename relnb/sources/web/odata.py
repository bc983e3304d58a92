"""An OData service, of version 2, 3 or 4."""

import re
from functools import cached_property

from relnb.errors import TableError
from relnb.model.declarations import Columns, Table
from relnb.model.plan import NO_PARTITION
from relnb.sources.connection import Access
from relnb.sources.web.address import MAX_QUERY, PARTITION, count_fitting, escape, with_query
from relnb.sources.web.allowance import Allowance
from relnb.sources.web.edm import EntitySet, Model, read_model
from relnb.sources.web.fetch import Reply
from relnb.sources.web.odata_filter import Filters
from relnb.sources.web.odata_layout import company_sets, layout_of
from relnb.sources.web.odata_query import ODataQuery, read_page
from relnb.sources.web.platform import Layout, WebConnection
from relnb.sources.web.question import Question, Values
from relnb.sources.web.values import whole_number

_ONE_ROW = re.compile(r"/(\w+)\([^/]+\)$")
"""An address such as `…/companies(id)`, whose tables lie within that row."""
_COMPANIES = "companies"
_TYPICAL = {"integer": "1" * 6, "guid": "0" * 36, "date": "0" * 19}


class OData(WebConnection):
    """An OData service. Its tables, keys and relations come from `$metadata`."""

    kind = "odata"
    options_known = False
    """A read has worked, so a later refusal is about its table and not about the options."""

    @cached_property
    def model(self) -> Model:
        """What the service says of itself."""
        base = self.address.of(self.first_partition)
        return self.document(f"{_ONE_ROW.sub('', base)}/$metadata", "application/xml", read_model)

    @cached_property
    def sets(self) -> dict[str, EntitySet]:
        """The collections that are tables."""
        within = _ONE_ROW.search(self.address.base)
        holder = within[1] if within else _COMPANIES if self._companies else ""
        return company_sets(self.model, holder) or self.model.sets

    @property
    def version(self) -> int:
        return self.model.version

    @property
    def accept(self) -> str:
        # Without this, a version 4 service may round large numbers.
        return (
            "application/json;IEEE754Compatible=true" if self.version == 4 else "application/json"
        )

    def describe(self) -> Layout:
        return layout_of(self.model, self.sets)

    def partitions(self) -> tuple[str, ...]:
        return super().partitions() or self._companies

    def allowance(self, partition: str) -> Allowance:
        # Business Central counts the calls of a user, over all companies.
        shared = PARTITION not in self.address.base or _ONE_ROW.search(self.address.base)
        return super().allowance(NO_PARTITION if shared else partition)

    def table_url(self, table: str, partition: str) -> str:
        company = f"/{_COMPANIES}({escape(partition)})" if partition in self._companies else ""
        return f"{self.address.of(partition)}{company}/{escape(table)}"

    def filters(self, table: str) -> Filters:
        return Filters(self.sets[table].type.properties, self.version)

    def query_for(self, question: Question) -> ODataQuery:
        return ODataQuery(self, question)

    def learn_options(self, question: Question, refused: set[str]) -> None:
        """What the first table refuses, the others are taken to refuse too."""
        if question.grouped or self.options_known:
            return
        self.options_known = True
        for entity_set in self.sets.values():
            entity_set.lacks |= refused

    def abilities(self, table: Table) -> Access:
        entity_set = self.sets[table.name]
        filters = "filter" not in entity_set.lacks
        typical = tuple(_TYPICAL.get(table.types.get(name, ""), "1" * 10) for name in table.key)
        usual_term = sum(len(f"{name}%20eq%20%20or%20()") for name in table.key) + len(
            "".join(typical)
        )
        return Access(
            counting_calls=int("count" not in entity_set.lacks),
            look_up_batch=max(MAX_QUERY // (usual_term or 40), 1) if filters else 0,
            groups=entity_set.groups and self.version == 4,
            filters_filled=filters,
        )

    def can_hold(self, question: Question, value: Values) -> bool:
        return self.filters(question.table.name).can_hold(question.match_columns, value)

    def batch_size(self, question: Question) -> int:
        filters, columns = self.filters(question.table.name), question.match_columns
        if not filters.can_compare(columns):
            return 0
        return count_fitting(f"({filters.one_of(columns, [v])}) or " for v in question.match_values)

    def fetch_count(self, table: Table, partition: str, any_filled: Columns = ()) -> int | None:
        url = f"{self.table_url(table.name, partition)}/$count"
        if any_filled:
            url = with_query(url, [("$filter", self.filters(table.name).any_filled(any_filled))])
        return self.fetcher.get(url, partition, _read_count, "text/plain, */*;q=0.1")

    @cached_property
    def _companies(self) -> tuple[str, ...]:
        """The companies of Business Central, where the address is that of the whole service."""
        base = self.address.base
        if PARTITION in base or _ONE_ROW.search(base) or not company_sets(self.model, _COMPANIES):
            return ()
        company = self.model.sets[_COMPANIES].type
        if not company.name.startswith("Microsoft.NAV.") or len(company.key) != 1:
            return ()

        def ids(reply: Reply) -> list[str]:
            return [str(row.get(company.key[0])) for row in read_page(reply)[0]]

        def fetch() -> list[str]:
            return self.fetcher.get(f"{base}/{_COMPANIES}", NO_PARTITION, ids, self.accept)

        try:
            return tuple(self.remembered(_COMPANIES, list[str], fetch))
        except TableError:
            return ()


def _read_count(reply: Reply) -> int | None:
    return whole_number(reply.body[:40].decode("utf-8-sig", errors="replace").strip())
