"""Load the defined tables of a schema into a staging folder."""

import json
import sys
from argparse import ArgumentParser, Namespace

from relnb.cli.options import add_source, open_catalog
from relnb.errors import SettingError
from relnb.export.phrases import printable


def configure(parser: ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument("--incremental", action="store_true", help="load only the changes")
    parser.add_argument("--table", action="append", metavar="NAME", help="only this table")
    parser.add_argument("--format", choices=("text", "json"), default="text")


def run(args: Namespace) -> int:
    if not args.staging:
        raise SettingError("Name the folder for the staged tables with --staging.")
    catalog = open_catalog(args)
    if not any(catalog.definition(name).staged for name in args.table or catalog):
        raise SettingError("No table would be kept. Give one the entry staged = true.")
    done = catalog.load(args.incremental, tables=args.table, progress=_show_progress)
    if args.format == "json":
        print(json.dumps(done.to_dict(), indent=2))
    else:
        print("\n".join(map(printable, repr(done).splitlines())))
    return 0


def _show_progress(table: str, rows: int) -> None:
    if sys.stderr.isatty():
        print(f"\x1b[K{printable(table)}: {rows:,} rows", end="\r", file=sys.stderr)
