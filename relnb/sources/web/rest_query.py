"""One query of a JSON REST platform, in any of the seven paging styles."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import polars as pl

from relnb.errors import TableError, suggestion
from relnb.model.declarations import Columns
from relnb.sources.cells import text_of
from relnb.sources.records import PARENT, POSITION, Row, values_of
from relnb.sources.web.address import with_query
from relnb.sources.web.endpoint import ROW_MEMBERS
from relnb.sources.web.fetch import Refused, Reply
from relnb.sources.web.question import Question
from relnb.sources.web.values import whole_number
from relnb.sources.web.walk import Answer, Cursor, Query

if TYPE_CHECKING:
    from relnb.sources.web.rest import Rest

_HAS_MORE = re.compile(r"has_?(more|next)(_?page)?", re.IGNORECASE)
_TOTAL = re.compile(r"count|total(_?(count|items|results|rows|size))?|item_?count", re.IGNORECASE)


@dataclass(frozen=True)
class _Page:
    rows: list[Row]
    document: Any
    reply: Reply

    def member(self, name: str) -> Any:
        """A member of the body, such as `meta.total`, or else a header."""
        found = values_of([self.document], name)[0] if type(self.document) is dict else None
        return self.reply.response.headers.get(name) if found is None else found

    @property
    def link(self) -> str | None:
        return self.reply.response.links.get("next", {}).get("url")

    def envelope(self) -> Iterator[tuple[str, Any]]:
        """The members around the rows, two levels deep."""
        for name, value in self.document.items() if type(self.document) is dict else ():
            yield from value.items() if type(value) is dict else [(name, value)]


class RestQuery(Query):
    """Asks an endpoint for rows."""

    def __init__(self, platform: Rest, question: Question) -> None:
        self.platform = platform
        self.question = question
        self.endpoint = platform.endpoints[question.table.name]
        self.key = question.table.key

    @property
    def url(self) -> str:
        endpoint, question = self.endpoint, self.question
        options = [(name, text_of(value)) for name, value in endpoint.query.items()]
        if endpoint.size_param and endpoint.size:
            options.append((endpoint.size_param, str(endpoint.size)))
        if endpoint.select:
            options += _listed(endpoint.select, _members(question), "select" in endpoint.repeat)
        for place, column in enumerate(question.match_columns):
            values = [value[place] for value in question.match_values]
            name = endpoint.look_up_param(column) or column
            options += _listed(name, values, "look_up" in endpoint.repeat)
        base = self.platform.address.of(question.partition)
        return with_query(f"{base}/{endpoint.path.lstrip('/')}".removesuffix("/"), options)

    def first(self) -> Answer:
        # Some platforms give fewer columns, or every row, unless the first page is named.
        url = self._counted(self.url, 0, 0) if self.endpoint.paging == "page" else self.url
        answer = self.fetch(Cursor(url, self.url))
        self._require(answer.rows, self.platform.vital_columns(self.question.table.name))
        return answer

    def fetch(self, cursor: Cursor) -> Answer:
        counting = self.endpoint.paging in ("page", "offset")
        try:
            page = self.platform.fetcher.get(
                cursor.url, self.question.partition, self._read, "application/json"
            )
        except Refused as refusal:
            # Django REST framework answers so past the last page.
            if counting and cursor.number and refusal.status == 404:
                return Answer([], cursor, None)
            raise
        total = whole_number(page.member(self.endpoint.total)) if self.endpoint.total else None
        following = (self._count_on if counting else self._follow)(page, cursor, total)
        return Answer.of(page.rows, cursor, following, total)

    def frames(self, rows: list[Row], start: int) -> list[pl.DataFrame]:
        return [part.frame(rows, start) for part in self.question.parts]

    def overlaps(self, following: Cursor, last: pl.DataFrame) -> Iterator[Cursor]:
        if self.endpoint.paging == "offset":
            offset = following.offset - 1
            url = self._counted(following.root, following.number, offset)
            yield replace(following, url=url, offset=offset, optional=False)

    def _counted(self, root: str, pages: int, rows: int) -> str:
        endpoint = self.endpoint
        place = endpoint.first_page + pages if endpoint.paging == "page" else rows
        return with_query(root, [(endpoint.param or "", place)])

    def _count_on(self, page: _Page, cursor: Cursor, total: int | None) -> Cursor | None:
        """Only an empty page proves the end: a platform may give fewer rows than were asked."""
        habits, seen = self.platform.habits, cursor.offset + len(page.rows)
        if not page.rows:
            habits.lessons.totals_hold |= 0 < seen == cursor.total
            return None
        if (seen == total and habits.lessons.totals_hold) or self.question.is_answered_by(seen):
            return None
        # A platform may repeat its last page for any later one, but so does a wrong `param`.
        optional = seen >= total if total is not None else cursor.number > 0
        url = self._counted(cursor.root, cursor.number + 1, seen)
        return cursor.then(url, len(page.rows), total, optional=optional)

    def _follow(self, page: _Page, cursor: Cursor, total: int | None) -> Cursor | None:
        url = self._next_url(page, cursor)
        flags = [value for name, value in page.envelope() if _HAS_MORE.fullmatch(name)]
        if url and not (url == cursor.url and not page.rows) and flags != [False]:
            return cursor.then(url, len(page.rows), total)
        if any(flag is True for flag in flags) or (not cursor.number and _goes_on(page, total)):
            raise TableError(
                f"The answer says that more rows follow, but paging = {self.endpoint.paging!r} "
                "finds no next page. Check the endpoint's paging and next."
            )
        return None

    def _next_url(self, page: _Page, cursor: Cursor) -> str | None:
        endpoint = self.endpoint
        if endpoint.paging == "single":
            return None
        told = page.link if endpoint.paging == "link" else page.member(endpoint.next or "")
        if told is None or told is False or told == "":
            return None
        if type(told) not in (str, int):
            raise TableError(f"The answer's {endpoint.next} is not a URL or a cursor.")
        if endpoint.paging in ("link", "url"):
            return self.platform.address.follow(str(told), cursor.url)
        return with_query(cursor.root, [(endpoint.param or "", told)])

    def _read(self, reply: Reply) -> _Page:
        document = [] if reply.response.status_code == 204 else reply.json()
        rows = _rows_in(document, self.endpoint.rows) if type(document) is dict else document
        if type(rows) is not list or not set(map(type, rows)) <= {dict}:
            where = f" in {self.endpoint.rows!r}" if self.endpoint.rows else ""
            raise TableError(
                f"The platform's answer holds no list of rows{where}. "
                "Name the member that holds them with the endpoint's rows."
            )
        return _Page(rows, document, reply)

    def _require(self, rows: list[Row], columns: Columns) -> None:
        """A misspelt key would otherwise read as empty, and make every value an orphan."""
        for column in columns if rows else ():
            member = column.partition(".")[0]
            if column in self.question.columns and not any(
                column in r or member in r for r in rows
            ):
                raise TableError(f"The rows have no {column!r}.{suggestion(column, rows[0])}")


def _rows_in(document: Row, name: str | None) -> object:
    if name:
        return values_of([document], name)[0]
    if document.get("error") or document.get("errors"):
        return None
    lists = {name: value for name, value in document.items() if type(value) is list}
    usual = [lists[name] for name in ROW_MEMBERS if name in lists]
    others = [value for name, value in lists.items() if not re.match("error|warning", name, re.I)]
    return usual[0] if usual else others[0] if len(others) == 1 else None


def _goes_on(page: _Page, total: int | None) -> bool:
    """Whether a first page shows any of the usual signs of a second."""
    totals = [total, whole_number(page.member("X-Total-Count"))]
    for name, value in page.envelope():
        if value and name.lower().startswith("next"):
            return True
        if _TOTAL.fullmatch(name):
            totals.append(whole_number(value))
    return bool(page.link) or any(told > len(page.rows) for told in totals if told)


def _members(question: Question) -> list[str]:
    """The members of a row that hold the needed columns and lists."""
    names = list(question.columns)
    for part in question.parts[1:]:
        to_root = PARENT * len(part.path)
        names += [
            part.path[0],
            *(c.removeprefix(to_root) for c in part.columns if c.startswith(to_root)),
        ]
    return list(dict.fromkeys(name.partition(".")[0] for name in names if name != POSITION))


def _listed(name: str, values: Sequence[str], repeat: bool) -> list[tuple[str, str | None]]:
    return [(name, value) for value in values] if repeat else [(name, ",".join(values))]
