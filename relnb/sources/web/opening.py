"""Opens a web address as the `[connection]` section of the schema file describes it."""

import os
import re
from pathlib import Path
from typing import Any

from relnb.model.declarations import Schema
from relnb.schema.entries import Entries
from relnb.sources.web.address import Address
from relnb.sources.web.auth import Auth, OAuth2
from relnb.sources.web.datasette import Datasette
from relnb.sources.web.odata import OData
from relnb.sources.web.platform import WebConnection
from relnb.sources.web.rest import Rest
from relnb.sources.web.vendors import ExactOnline, Salesforce

KINDS: dict[str, type[WebConnection]] = {
    kind.kind: kind for kind in (OData, Rest, Datasette, ExactOnline, Salesforce)
}
_HOSTS = {
    "exact": re.compile(r"start\.exactonline\.[a-z.]{2,5}"),
    "salesforce": re.compile(r".+\.salesforce\.com"),
}
_ENTRIES = ("kind", "headers", "params", "auth", "partitions", "limits", "account")
_REST_ENTRIES = ("openapi", "endpoint")
_OWN_ENTRIES = {
    "rest": _REST_ENTRIES,
    "datasette": _REST_ENTRIES,
    "salesforce": ("objects", "sees_all"),
}
_OAUTH = ("token_url", "client_id", "client_secret", "refresh_token", "scope")
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SECRET = re.compile(r"authorization|cookie|key|password|secret|token$", re.IGNORECASE)


def open_web(url: str, schema: Schema) -> WebConnection:
    entries = Entries(schema.connection, "the connection")
    described = any(name in entries for name in _REST_ENTRIES)
    usual = "rest" if described or any(t.endpoint for t in schema.tables.values()) else "odata"
    host = Address(url, {}).origin.partition("://")[2]
    usual = next((name for name, pattern in _HOSTS.items() if pattern.fullmatch(host)), usual)
    kind = KINDS.get(entries.optional("kind", str) or usual)
    if kind is None:
        raise entries.error(f"'kind' must be one of {', '.join(KINDS)}.")
    entries.allow_only(_ENTRIES + _OWN_ENTRIES.get(kind.kind, ()))
    connection = kind(
        url,
        _filled_in(entries.section("headers")),
        params=_filled_in(entries.section("params")),
        partitions=entries.sequence("partitions"),
        limits=dict(entries.section("limits").given.items()),
        account=entries.optional("account", str),
        **_own_options(kind, entries, schema.path),
    )
    connection.use_schema(schema)
    return connection


def _own_options(
    kind: type[WebConnection], entries: Entries, schema_file: Path | None
) -> dict[str, Any]:
    sign_in = entries.section("auth")
    if kind is ExactOnline and "client_id" in sign_in:
        sign_in.allow_only(["client_id", "client_secret", "refresh_token"])
        return _filled_in(sign_in)
    options: dict[str, Any] = {"auth": _auth(sign_in)}
    if kind is Salesforce:
        options["objects"] = entries.texts("objects")
        options["sees_all"] = entries.optional("sees_all", bool)
    return options | (_rest_options(entries, schema_file) if issubclass(kind, Rest) else {})


def _rest_options(entries: Entries, schema_file: Path | None) -> dict[str, Any]:
    openapi = entries.optional("openapi", str)
    if openapi and schema_file and "://" not in openapi:
        openapi = str(schema_file.parent / openapi)
    return {"openapi": openapi, "endpoint": entries.section("endpoint").given}


def _auth(entries: Entries) -> Auth | None:
    """The entries tell which kind of sign-in is meant."""
    if not entries.given:
        return None
    if "token" in entries:
        entries.allow_only(["token"])
        return _filled_in(entries)["token"]
    if "user" in entries or "password" in entries:
        entries.allow_only(["user", "password"])
        entries.require("user")
        values = _filled_in(entries)
        return values["user"], values.get("password", "")
    entries.allow_only([*_OAUTH, "token", "user", "password"])
    entries.require("token_url", "client_id")
    return OAuth2(**_filled_in(entries))


def _filled_in(entries: Entries) -> dict[str, str]:
    """Replace each `${NAME}` by that environment variable. A secret must come from one."""

    def variable(match: re.Match[str]) -> str:
        if not os.environ.get(match[1]):
            raise entries.error(f"the environment variable {match[1]} is not set.")
        return os.environ[match[1]]

    for name, value in entries.given.items():
        if _SECRET.search(name) and not _VARIABLE.search(str(value)):
            raise entries.error(
                f'{name!r} is a secret. Put it in an environment variable, and write "${{NAME}}".'
            )
    return {name: _VARIABLE.sub(variable, str(value)) for name, value in entries.given.items()}
