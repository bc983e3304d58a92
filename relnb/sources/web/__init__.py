"""Web platforms: OData and JSON REST, read within their allowance and through a page cache."""

from relnb.model.declarations import Schema
from relnb.sources.web.auth import OAuth2
from relnb.sources.web.odata import OData
from relnb.sources.web.platform import WebConnection

__all__ = ["OAuth2", "OData", "open_web"]


def open_web(url: str, schema: Schema) -> WebConnection:
    return OData(url)
