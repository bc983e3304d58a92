"""Where and how a REST platform serves one table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import msgspec

from relnb.model.declarations import Columns, ColumnType, Relation, Skipped
from relnb.schema.entries import Entries
from relnb.sources.records import Shape

Paging = Literal["single", "page", "offset", "link", "url", "cursor", "header"]
ROW_MEMBERS = ("data", "items", "results", "records", "rows", "value")
"""Where an answer usually holds its rows."""
_NEEDS: dict[Paging, tuple[str, ...]] = {
    "url": ("next",),
    "cursor": ("next", "param"),
    "header": ("next", "param"),
}


class Endpoint(msgspec.Struct, frozen=True, kw_only=True):
    """See docs/web.md for each entry."""

    path: str
    paging: Paging
    rows: str | None = None
    param: str | None = None
    next: str | None = None
    first_page: int = 1
    size: Annotated[int, msgspec.Meta(gt=0)] | None = None
    size_param: str | None = None
    total: str | None = None
    query: dict[str, str | int | bool] = {}
    select: str | None = None
    look_up: str | dict[str, str] = "{column}"
    look_up_batch: Annotated[int, msgspec.Meta(gt=0)] = 1
    repeat: list[Literal["select", "look_up"]] = []
    columns: list[str] = []
    lists: dict[str, list[str]] = {}

    def look_up_param(self, column: str) -> str | None:
        if isinstance(self.look_up, dict):
            return self.look_up.get(column)
        # A guessed name must not be one that steers the paging.
        name = self.look_up.replace("{column}", column)
        return name if name and name not in (self.param, self.size_param, *self.query) else None


@dataclass(frozen=True)
class Resource:
    """What a platform says of one table. The user's own entries go over its `endpoint`."""

    endpoint: dict[str, Any] = field(default_factory=dict)
    key: Columns = ()
    shape: Shape = field(default_factory=Shape)
    types: dict[str, ColumnType] = field(default_factory=dict)


@dataclass(frozen=True)
class Description:
    """What a platform says of itself."""

    resources: dict[str, Resource] = field(default_factory=dict)
    relations: tuple[Relation, ...] = ()
    skipped: tuple[Skipped, ...] = ()


def read_endpoint(table: str, given: Mapping[str, Any]) -> Endpoint:
    entries = Entries({"path": table, **given}, f"the endpoint of {table!r}")
    entries.allow_only(Endpoint.__struct_fields__)
    if "paging" not in entries:
        raise entries.error(
            "say how it pages: paging = single, page, offset, link, url, cursor or header."
        )
    try:
        endpoint = msgspec.convert(entries.given, Endpoint)
    except msgspec.ValidationError as error:
        raise entries.error(f"an entry is not valid: {error}.") from None
    entries.require(*_NEEDS.get(endpoint.paging, ()))
    if "://" in endpoint.path:
        raise entries.error("the path must be relative to the platform's address.")
    if endpoint.paging in ("page", "offset") and not endpoint.param:
        return msgspec.structs.replace(endpoint, param=endpoint.paging)
    return endpoint
