"""One OData query: its options, its answers in each version, and the way to the next page."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from urllib.parse import urljoin

import polars as pl

from relnb.errors import TableError
from relnb.model.declarations import Columns
from relnb.sources.cells import column_of
from relnb.sources.connection import Unsupported
from relnb.sources.records import PARENT, Row, values_of
from relnb.sources.web.address import with_query
from relnb.sources.web.fetch import Oversized, Refused, Reply
from relnb.sources.web.odata_filter import path_of
from relnb.sources.web.question import Question
from relnb.sources.web.values import canonical, whole_number
from relnb.sources.web.walk import MAX_PAGES, Answer, Cursor, Query, is_ascending

if TYPE_CHECKING:
    from relnb.sources.web.odata import OData

_NEXT = ("@odata.nextLink", "@nextLink", "odata.nextLink", "__next")
_COUNT = ("@odata.count", "@count", "odata.count", "__count")
_DISPENSABLE = ("count", "orderby", "select")
"""The options that a read can do without, the least missed first."""
_OWN_PAGE_ROWS = 10_000
"""Asked for where a service would otherwise send more than one answer may hold."""
_SAMPLE_ROWS = 20


class ODataQuery(Query):
    """Asks an entity set for rows."""

    def __init__(self, service: OData, question: Question) -> None:
        self.service = service
        self.question = question
        self.entity_set = service.sets[question.table.name]
        self.filters = service.filters(question.table.name)
        self.key = () if question.grouped else question.table.key
        self._weight = "n" + "_" * any(name == "n" for name in question.columns)
        self._top = _SAMPLE_ROWS if question.sample else None

    @property
    def url(self) -> str:
        return self._url(self.conditions())

    def conditions(self) -> list[str]:
        """The filters that every row must pass."""
        question = self.question
        if question.match_columns:
            return [self.filters.one_of(question.match_columns, question.match_values)]
        return [self.filters.any_filled(question.any_filled)] if question.any_filled else []

    def first(self) -> Answer:
        """Leave out what the service refuses, one option at a time."""
        lacks, said = self.entity_set.lacks, set(self.entity_set.lacks)
        while True:
            try:
                answer = self.fetch(Cursor(self.url, self.url))
            except Oversized:
                if self._top:
                    raise
                self._top = _OWN_PAGE_ROWS
            except Refused as refusal:
                if option := self._suspect(refusal):
                    lacks.add(option)
                    continue
                lacks.intersection_update(said)
                raise
            else:
                self.service.learn_options(self.question, lacks - said)
                return answer

    def fetch(self, cursor: Cursor) -> Answer:
        rows, link, total = self._get(cursor.url)
        seen, told = cursor.offset + len(rows), cursor.total
        if told is not None and total == told - cursor.offset and "$skip=" not in cursor.url:
            total = told  # Some services count only the rows behind their own next link.
        for part in self.question.parts[1:]:
            self._complete_lists(rows, part.path)
        if link:
            following: Cursor | None = cursor.then(link, len(rows), total)
        elif rows and (more := self._rows_may_follow(cursor, len(rows), total)) is not False:
            url = with_query(cursor.root, [("$skip", seen)])
            following = cursor.then(url, len(rows), total, optional=more is None)
        else:
            following = None
            self.service.habits.lessons.totals_hold |= not rows and 0 < seen == told
        return Answer.of(rows, cursor, following, total)

    def frames(self, rows: list[Row], start: int) -> list[pl.DataFrame]:
        frames = [part.frame(rows, start) for part in self.question.parts]
        if self.question.grouped:
            weights = [whole_number(weight) for weight in values_of(rows, self._weight)]
            if None in weights:
                raise Unsupported("The platform ignores $apply.")
            frames.append(column_of(self._weight, weights).cast(pl.Int64).to_frame())
        return frames

    def overlaps(self, following: Cursor, last: pl.DataFrame) -> Iterator[Cursor]:
        lacks, keys = self.entity_set.lacks, last.select(self.key).rows()
        kinds = map(self.question.table.types.get, self.key)
        value = tuple(filter(None, map(canonical, keys[-1], kinds, strict=False)))
        comparable = len(value) == len(self.key) and self.filters.can_compare(self.key)
        filters = self.service.habits.allows("filter", self.question.table.name)
        if comparable and filters and is_ascending(keys) and not lacks & {"orderby", "filter"}:
            url = self._url([*self.conditions(), self.filters.from_key(self.key, value)])
            remaining = following.total and following.total - following.offset + 1
            yield Cursor(url, url, total=remaining, by_key=True)
        if "skip" not in lacks:
            for offset in dict.fromkeys(max(following.offset - n, 0) for n in (1, len(last))):
                url = with_query(following.root, [("$skip", offset)])
                yield replace(following, url=url, offset=offset, optional=False)

    def _url(self, conditions: list[str]) -> str:
        question, lacks = self.question, self.entity_set.lacks
        path = self.service.table_url(question.table.name, question.partition)
        if question.grouped:
            columns = ",".join(map(path_of, question.columns))
            grouping = f"groupby(({columns}),aggregate($count as {self._weight}))"
            return with_query(path, [("$apply", grouping)])
        nested = _nested_options(question, ())
        wrapped = (f"({condition})" for condition in conditions)
        count = ("$count", "true") if self.service.version == 4 else ("$inlinecount", "allpages")
        options = [
            ("$select", "select" not in lacks and nested["$select"]),
            ("$expand", nested["$expand"]),
            ("$filter", " and ".join(wrapped if len(conditions) > 1 else conditions)),
            ("$orderby", "orderby" not in lacks and ",".join(map(path_of, self.key))),
            (count[0], "count" not in lacks and count[1]),
            ("$top", self._top),
        ]
        return with_query(path, [(name, value) for name, value in options if value])

    def _suspect(self, refusal: Refused) -> str | None:
        """The option that a refusal is most likely about."""
        if refusal.status not in (400, 501) or self.question.grouped:
            return None
        left = [option for option in _DISPENSABLE if option not in self.entity_set.lacks]
        said = refusal.detail.lower().replace("order by", "orderby").replace("sort", "orderby")
        named = [option for option in left if re.search(rf"\b(inline)?{option}", said)]
        blind = not self.service.options_known and not self.question.match_columns
        return next(iter(named or (left if blind else [])), None)

    def _rows_may_follow(self, cursor: Cursor, rows: int, total: int | None) -> bool | None:
        """Whether an answer without a next link was capped; `None` where only a call can tell."""
        question, habits = self.question, self.service.habits
        if question.grouped or question.sample:
            return False  # Groups are checked against the size of the table.
        seen, own_paging = (
            cursor.offset + rows,
            "$skip=" in cursor.url and cursor.url.startswith(cursor.root),
        )
        total = cursor.total if total is None else total
        if total is None and question.is_plain and not cursor.by_key and cursor.root == self.url:
            total = self.service.access(question.table.name, question.partition).rows
        if total is not None and seen < total:
            return True
        by_links = cursor.number > 0 and not own_paging and "$top=" not in cursor.root
        if by_links or habits.is_whole(seen, total) or "skip" in self.entity_set.lacks:
            return False
        uncapped = question.is_answered_by(seen) or seen == total or rows < habits.longest_answer
        return False if question.match_columns and uncapped else None

    def _get(self, url: str) -> tuple[list[Row], str | None, int | None]:
        service = self.service
        rows, link, total, base = service.fetcher.get(
            url, self.question.partition, read_page, service.accept
        )
        return rows, link and service.address.follow(link, base), total

    def _complete_lists(self, rows: list[Row], path: Columns) -> None:
        """An expanded list has next links of its own."""
        name = path[0]
        for row in rows:
            if type(items := row.get(name)) is not list:
                raise TableError(f"The platform does not expand {name}.")
            links = [row.pop(name + suffix, None) for suffix in _NEXT[:2]]
            link, followed = next(filter(None, links), None), set[str]()
            while link:
                if link in followed or len(followed) > MAX_PAGES:
                    raise TableError(
                        "The platform's next link leads back to a page it already gave."
                    )
                followed.add(link)
                more, link, _ = self._get(self.service.address.follow(link, self.url))
                items += more
            if path[1:]:
                self._complete_lists(items, path[1:])


def _nested_options(question: Question, path: Columns) -> dict[str, str]:
    """The `$select` and `$expand` of the table itself, or of the list at `path`."""
    columns: dict[str, None] = {}
    inner: dict[str, None] = {}
    for part in question.parts:
        if part.path[: len(path)] != path:
            continue
        below = part.path[len(path) :]
        inner.update(dict.fromkeys(below[:1]))
        prefix = PARENT * len(below)
        own = (name.removeprefix(prefix) for name in part.columns if name.startswith(prefix))
        # Version 2 selects a complex property only as a whole.
        columns.update({name.split(".")[0]: None for name in own if not name.startswith(PARENT)})
    expanded = []
    for name in inner:
        options = _nested_options(question, (*path, name))
        written = ";".join(f"{option}={value}" for option, value in options.items() if value)
        expanded.append(f"{name}({written})" if written else name)
    return {"$select": ",".join(columns), "$expand": ",".join(expanded)}


def read_page(reply: Reply) -> tuple[list[Row], str | None, int | None, str]:
    """The rows, the next link, the total, and the base of a relative link."""
    document = reply.json()
    body: Any = document.get("d", document) if type(document) is dict else None
    if type(body) is list:
        body = {**document, "results": body}
    rows = body.get("value", body.get("results")) if type(body) is dict else None
    if type(rows) is not list or not set(map(type, rows)) <= {dict} or "error" in document:
        raise TableError("The platform's answer holds no list of rows, as OData has it.")
    link = next((body[name] for name in _NEXT if body.get(name)), None)
    if link is not None and type(link) is not str:
        raise TableError("The platform's next link is not a URL.")
    total = next((whole_number(body[name]) for name in _COUNT if name in body), None)
    context = body.get("@odata.context") or body.get("@context")
    relative = link and "://" not in link and not link.startswith("?") and type(context) is str
    return rows, link, total, urljoin(reply.url, context) if relative else reply.url
