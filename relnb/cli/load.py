"""Load a table into a database, all or nothing."""

import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter

from relnb.errors import SettingError
from relnb.export.analysis_file import read_analysis_file
lazy from relnb.load import load_table

_MODES = """modes:
  add, insert  append; they differ in what --aggregate does with other numbers (sum, last)
  create       DROPS the table, and makes it anew
  update       REMOVES ALL ROWS, then loads
  delete       REMOVES the rows that match the source's"""
_QUIET_ROWS = 500_000


def configure(parser: ArgumentParser) -> None:
    parser.formatter_class, parser.epilog = RawDescriptionHelpFormatter, _MODES
    parser.add_argument("source", metavar="SOURCE", help="a file, or any source")
    parser.add_argument("url", metavar="URL", help="the database to write")
    parser.add_argument("table", metavar="TABLE", help="created if it is absent")
    parser.add_argument("--mode", default="add", help="add by default; see below")
    parser.add_argument("--schema", help="the database schema of the table")
    parser.add_argument("--source-table", metavar="NAME", help="where the source has several")
    parser.add_argument("--results", action="store_true", help="SOURCE is a saved analysis")
    parser.add_argument(
        "--aggregate",
        action="append",
        default=[],
        metavar="COLUMN=FUNCTION",
        help="key, avg, count, first, last, max, min or sum; once for each column",
    )
    parser.add_argument("--tree", nargs=2, metavar=("CHILD", "PARENT"), help="write a tree")
    parser.add_argument("--tree-format", choices=("parent_child", "levels"), default="parent_child")
    parser.add_argument(
        "--check",
        nargs="?",
        const=True,
        default=False,
        metavar="SCHEMA_FILE",
        help="refuse to add orphans, by the database's foreign keys or by a schema file",
    )


def run(args: Namespace) -> int:
    if not all("=" in pair for pair in args.aggregate):
        raise SettingError("Give each aggregation as COLUMN=FUNCTION, such as Value=sum.")
    result = load_table(
        read_analysis_file(args.source).report if args.results else args.source,
        args.url,
        args.table,
        mode=args.mode,
        aggregate=dict(pair.rsplit("=", 1) for pair in args.aggregate),
        schema=args.schema,
        source_table=args.source_table,
        tree=args.tree,
        tree_format=args.tree_format,
        check=args.check,
        progress=_show_progress,
    )
    print(f"{result.inserted:,} inserted, {result.updated:,} updated, {result.deleted:,} deleted.")
    return 0


def _show_progress(done: int, total: int) -> None:
    if total >= _QUIET_ROWS:
        end = "\r" if sys.stderr.isatty() and done < total else "\n"
        print(f"{done:,} of {total:,} rows", end=end, file=sys.stderr)
