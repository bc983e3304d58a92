"""A platform's address, and the rule that credentials go there only."""

import re
from collections.abc import Container, Iterable, Mapping
from itertools import accumulate, takewhile
from urllib.parse import parse_qsl, quote, unquote_plus, urljoin, urlsplit

import httpx

from relnb.errors import SourceError

PARTITION = "{partition}"
MAX_QUERY = 1800
"""The characters that a look-up's values may take. IIS allows a query of 2,048 in all."""
_HARMLESS = {"select", "orderby", "top", "skip", "count", "inlinecount", "apply", "expand"}
_HARMLESS |= {"format", "page", "per_page", "page_size", "offset", "limit", "size", "col", "shape"}
_SELECT = re.compile(r"SELECT [\w(), ]+ FROM \w+")


class Address:
    """Splits a URL into what may be shown and stored, and what may be a credential."""

    def __init__(self, url: str, params: Mapping[str, str]) -> None:
        try:
            parts = urlsplit(str(url).strip())
            parsed = httpx.URL(parts.geturl())
        except ValueError, httpx.InvalidURL:
            parsed = httpx.URL()
        if parsed.scheme not in ("http", "https") or not parsed.host:
            raise SourceError("A platform's address looks like https://host/path.")
        if PARTITION in parts.netloc + parts.query:
            raise SourceError(f"{PARTITION} can only stand in the path of the address.")
        self.origin = f"{parsed.scheme}://{parsed.netloc.decode()}"
        self.base = self.origin + parts.path.rstrip("/").removesuffix("/$metadata")
        self.user = (parsed.username, parsed.password) if parsed.userinfo else None
        self.params = {**dict(parse_qsl(parts.query)), **{k: str(v) for k, v in params.items()}}
        """Sent with every call, and treated as secret."""

    def of(self, partition: str) -> str:
        return self.base.replace(PARTITION, quote(partition, safe=""))

    def follow(self, link: str, base: str) -> str:
        """Where a link leads on this origin, whichever host it names.

        A service behind a proxy often names an inner host, and no other may get the credentials.
        """
        if not link.startswith(self.origin + "/"):
            parts = urlsplit(urljoin(base, link))
            link = f"{self.origin}/{parts.path.lstrip('/')}?{parts.query}".removesuffix("?")
        return without(link, self.params) if self.params else link

    def signed(self, url: str) -> str:
        # httpx's own `params=` would erase the query of a next link.
        return with_query(url, self.params.items())

    def is_own(self, url: httpx.URL) -> bool:
        return f"{url.scheme}://{url.netloc.decode()}" == self.origin


def escape(value: object) -> str:
    return quote(str(value), safe="$,'()/:")


def count_fitting(terms: Iterable[str], most: int = MAX_QUERY) -> int:
    """How many of the terms fit in one query; at least one."""
    lengths = accumulate(len(escape(term)) for term in terms)
    return max(1, sum(1 for _ in takewhile(lambda length: length <= most, lengths)))


def with_query(url: str, options: Iterable[tuple[str, object]]) -> str:
    """Add options to a URL, leaving those it has as they are written."""
    query = "&".join(f"{escape(name)}={escape(value)}" for name, value in options)
    return f"{url}{'&' if '?' in url else '?'}{query}" if query else url


def without(url: str, names: Iterable[str]) -> str:
    """Remove options from a URL."""
    path, _, query = url.partition("?")
    unwanted = {*names, ""}
    kept = [part for part in query.split("&") if unquote_plus(part.split("=")[0]) not in unwanted]
    return f"{path}?{'&'.join(kept)}" if kept else path


def shown(url: str, hidden: Container[str] = ()) -> str:
    """A URL for the journal. Filters and cursors hold row values, so those are left out."""

    def option(match: re.Match[str]) -> str:
        name = unquote_plus(match[1])
        if name == "q" and name not in hidden and (soql := _SELECT.match(unquote_plus(match[2]))):
            return f"q={soql[0]}{' …' * (soql[0] != soql.string)}"
        harmless = name.lstrip("$_").lower() in _HARMLESS and name not in hidden
        return f"{name}={unquote_plus(match[2]) if harmless else '…'}" if match[2] else "…"

    path, mark, query = url.partition("?")
    return path + mark + re.sub(r"([^&=]+)=?([^&]*)", option, query)
