"""Take a database URL apart, and keep its secrets out of sight."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from relnb.errors import SourceError

CONNECT_SECONDS = 15
_URL = re.compile(r"(?P<dialect>[a-z][a-z0-9_]*)(\+(?P<driver>\w+))?://", re.IGNORECASE)
_PASSWORD = re.compile(r"^([^:]+://[^:/]*:)([^@]*)(?=@)")
_SECRET_OPTION = re.compile(r"pass|pwd|secret|token|key|credential|odbc_connect", re.IGNORECASE)
_SYNONYMS = {"postgres": "postgresql"}


@dataclass(frozen=True, kw_only=True)
class Address:
    """A URL in SQLAlchemy's form. `?schemas=a,b` is relnb's own, and is not passed on."""

    dialect: str
    driver: str | None
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    host: str | None = None
    port: int | None = None
    database: str | None = None
    options: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    schemas: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """The URL without its account and options."""
        options = dict(self.options)
        host, port = self.host or options.get("host", ""), self.port or options.get("port")
        database = self.database or options.get("dbname", "")
        return f"{self.dialect}://{host}{f':{port}' if port else ''}/{database}"

    @property
    def is_local(self) -> bool:
        host = self.host or dict(self.options).get("host") or os.environ.get("PGHOST", "")
        return host in ("", "localhost", "::1") or host.startswith(("127.", "/"))

    @property
    def secrets(self) -> tuple[str, ...]:
        hidden = [value for name, value in self.options if _SECRET_OPTION.search(name)]
        return tuple(filter(None, [self.password, *hidden]))


def is_url(text: str) -> bool:
    return _URL.match(text) is not None


def parse_address(url: str) -> Address:
    """Read a URL. An error never repeats it, since a wrong one has its password anywhere."""
    url = url.strip()
    if (scheme := _URL.match(url)) is None:
        raise _malformed()
    rest = _PASSWORD.sub(lambda match: match[1] + quote(match[2], safe="%"), url)[scheme.end() :]
    try:
        parts = urlsplit(f"//{rest}", allow_fragments=False)
        port, options = parts.port, parse_qsl(parts.query, strict_parsing=True)
    except ValueError:
        raise _malformed() from None
    if parts.netloc and "@" in parts.path + "".join(name for name, _ in options):
        raise _malformed()
    dialect = scheme["dialect"].lower()
    schemas = ",".join(value for name, value in options if name == "schemas")
    return Address(
        dialect=_SYNONYMS.get(dialect, dialect),
        driver=scheme["driver"],
        user=unquote(parts.username or "") or None,
        password=unquote(parts.password or "") or None,
        host=unquote(parts.hostname or "") or None,
        port=port,
        database=unquote(parts.path[1:]) or None,
        options=tuple(option for option in options if option[0] != "schemas"),
        schemas=tuple(filter(None, map(str.strip, schemas.split(",")))),
    )


def _malformed() -> SourceError:
    return SourceError(
        "The database URL is not valid. Write it as postgresql://user:password@host:5432/database "
        "or sqlite:///file.db, with an @ in the password as %40."
    )
