"""The source and settings options that several verbs share."""

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from relnb.analysis import Analysis
from relnb.errors import SettingError
from relnb.model.declarations import Schema
from relnb.model.settings import Settings
from relnb.schema import read_schema
lazy from relnb.catalog import Catalog

_SWITCH: dict[str, Any] = {"action": BooleanOptionalAction}
_LIST: dict[str, Any] = {"action": "extend", "type": lambda text: text.split(",") if text else []}
_FLAGS: dict[str, tuple[str, dict[str, Any]]] = {
    "declared_only": ("look for no keys or candidates", _SWITCH),
    "include": ("only tables that match a pattern", _LIST | {"metavar": "PATTERN,…"}),
    "exclude": ("no tables that match a pattern", _LIST | {"metavar": "PATTERN,…"}),
    "examples": ("example ids for each relation (10)", {"type": int, "metavar": "N"}),
    "test_enforced": ("also test keys that the database enforces", _SWITCH),
    "discover_from_data": ("read data to find candidates (on where reading is free)", _SWITCH),
    "stop_at_first": ("end a relation at its first exception (on where metered)", _SWITCH),
    "memory_mb": ("key indexes spill to disk past this (2048)", {"type": float, "metavar": "MB"}),
    "count_in": ("where a database is counted (auto)", {"choices": ("auto", "source", "polars")}),
    "timeout": ("for one database statement (3600)", {"type": float, "metavar": "SECONDS"}),
    "partitions": ("the partitions to analyse", _LIST | {"metavar": "NAME,…"}),
    "share_minute": ("of the platform's minute limit (75 %%)", {"metavar": "SHARE"}),
    "share_hour": ("of the platform's hour limit (75 %%)", {"metavar": "SHARE"}),
    "share_day": ("of the platform's day limit (60 %%)", {"metavar": "SHARE"}),
    "read_whole": ("read every table whole, without look-ups or grouping", _SWITCH),
    "keep_pages": ("cache pages, so that a read can resume (on)", _SWITCH),
    "cache_dir": ("where pages are cached", {"metavar": "FOLDER"}),
    "cache_days": ("how long pages are kept (7)", {"type": float, "metavar": "DAYS"}),
    "refresh": ("reuse no cached page; with --no-refresh, all", _SWITCH),
}


def add_source(parser: ArgumentParser) -> None:
    parser.add_argument(
        "source",
        nargs="+",
        metavar="SOURCE",
        help="a folder, a file, a database URL or a web address; several as ALIAS=SOURCE",
    )
    parser.add_argument("--schema", metavar="FILE", help="the keys and relations to test")
    defined = parser.add_argument_group("defined tables")
    defined.add_argument("--staging", metavar="FOLDER", help="where staged tables are kept")
    defined.add_argument(
        "--variable",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="for security filters; give a name several times for a list",
    )
    sign_in = parser.add_argument_group("signing in to a web platform")
    sign_in.add_argument("--token-env", metavar="VARIABLE", help="holds a bearer token")
    sign_in.add_argument(
        "--header",
        action="append",
        default=[],
        metavar="'NAME: ${VARIABLE}'",
        help="a header to send, with its secret taken from an environment variable",
    )


def add_source_options(parser: ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument(
        "--analysis", metavar="FILE", help="an analysis file to continue from, if it exists"
    )
    group = parser.add_argument_group("settings")
    for name, (text, options) in _FLAGS.items():
        group.add_argument(f"--{name.replace('_', '-')}", help=text, default=SUPPRESS, **options)


def open_analysis(args: Namespace) -> Analysis:
    settings = {f.name: getattr(args, f.name) for f in fields(Settings) if f.name in args}
    source, schema = (open_catalog(args), None) if args.staging or args.variable else _given(args)
    if args.analysis and Path(args.analysis).exists():
        return Analysis.open(args.analysis, source, schema, **settings)
    return Analysis(source, schema, **settings)


def open_catalog(args: Namespace) -> Catalog:
    values: dict[str, list[str]] = {}
    for pair in args.variable:
        name, _, value = pair.partition("=")
        if not (name and value):
            raise SettingError("Give each variable as NAME=VALUE, such as region=EU.")
        values.setdefault(name, []).append(value)
    variables = {name: each if len(each) > 1 else each[0] for name, each in values.items()}
    return Catalog(*_given(args), staging=args.staging, variables=variables)


def _given(args: Namespace) -> tuple[Any, Schema | str | None]:
    source = args.source[0] if len(args.source) == 1 else _by_alias(args.source)
    return source, _with_sign_in(args) if args.token_env or args.header else args.schema


def _with_sign_in(args: Namespace) -> Schema:
    schema = read_schema(args.schema or {})
    connection = dict(schema.connection)
    if args.token_env:
        connection["auth"] = {"token": f"${{{args.token_env}}}"}
    for header in args.header:
        name, colon, value = header.partition(":")
        if not colon:
            raise SettingError("Give a header as 'Name: ${VARIABLE}', in single quotes.")
        connection["headers"] = connection.get("headers", {}) | {name.strip(): value.strip()}
    return replace(schema, connection=connection)


def _by_alias(sources: list[str]) -> dict[str, str]:
    pairs = [source.partition("=") for source in sources]
    by_alias = {alias: source for alias, _, source in pairs if alias.isidentifier() and source}
    if len(by_alias) != len(sources):
        raise SettingError("Give each of several sources a name of its own, as in crm=exports/.")
    return by_alias
