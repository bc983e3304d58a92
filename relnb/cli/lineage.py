"""Trace where columns come from in SQL files, a dbt project or a database's views."""

import sys
from argparse import ArgumentParser, Namespace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from relnb.errors import SettingError
from relnb.export.phrases import printable
lazy from relnb.lineage import trace_lineage

if TYPE_CHECKING:
    import polars as pl


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "sql",
        nargs="+",
        metavar="SQL",
        help="files in the order they run, a folder, a database URL, or - for standard input",
    )
    parser.add_argument("--dialect", help="such as postgres, snowflake, bigquery or tsql")
    parser.add_argument(
        "--schema", metavar="SOURCE", help="a source, or a .sql file, with the tables' columns"
    )
    parser.add_argument("--format", choices=("text", "json", "xml", "openlineage"), default="text")
    question = parser.add_mutually_exclusive_group()
    question.add_argument("--upstream", metavar="COLUMN", help="only what it comes from")
    question.add_argument("--downstream", metavar="COLUMN", help="only what it affects")


def run(args: Namespace) -> int:
    asks = args.upstream or args.downstream
    if asks and args.format not in ("text", "json"):
        raise SettingError("--upstream and --downstream answer as text or json.")
    inputs = [_input(argument) for argument in args.sql]
    lineage = trace_lineage(inputs if len(inputs) > 1 else inputs[0], args.dialect, args.schema)
    if asks:
        chains = lineage.upstream(asks) if args.upstream else lineage.downstream(asks)
        print(_listing(chains) if args.format == "text" else chains.write_json())
    elif args.format == "text":
        print(_listing(lineage.end_to_end()))
    else:
        print(lineage.export(args.format), end="")
    for line in [lineage.summary, *map(str, lineage.faults)]:
        print(printable(line), file=sys.stderr)
    return 0 if lineage.complete else 3


def _input(argument: str) -> str | Path:
    if argument == "-":
        return sys.stdin.read()
    is_text = "://" in argument or (" " in argument and not argument.lower().endswith(".sql"))
    return argument if is_text else Path(argument)


def _listing(chains: pl.DataFrame) -> str:
    rows = chains.select("target", "kind", "source").sort("target", "kind", "source").iter_rows()
    lines = []
    for target, own in groupby(rows, key=lambda row: row[0]):
        lines += [target, *(f"  <- {kind:<4} {source}" for _, kind, source in own)]
    return "\n".join(map(printable, lines)) or "No column takes anything from another."
