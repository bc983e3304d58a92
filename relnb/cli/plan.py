"""Show the rows, calls and clock time that a read would take."""

from argparse import ArgumentParser, Namespace

import msgspec

from relnb.cli.options import add_source_options, open_analysis
from relnb.export.phrases import printable
from relnb.export.text import aligned
from relnb.model.plan import Plan, TablePlan
from relnb.model.wording import STRATEGIES, counted, duration


def configure(parser: ArgumentParser) -> None:
    add_source_options(parser)
    parser.add_argument("--format", choices=("text", "json"), default="text")
    parser.add_argument(
        "--count-rows", action="store_true", help="first ask for unknown sizes, a call a table"
    )


def run(args: Namespace) -> int:
    analysis = open_analysis(args)
    plan = analysis.count_rows() if args.count_rows else analysis.plan()
    if args.format == "json":
        print(msgspec.json.format(msgspec.json.encode(plan)).decode())
    else:
        print("\n".join(_lines(plan)))
    return 0


def _lines(plan: Plan) -> list[str]:
    heading = ["Table", "Rows", "Calls", "Time", "How"]
    total = f"{counted(plan.rows, 'row')}, {counted(plan.calls, 'call')}, {duration(plan.seconds)}."
    lines = [
        *aligned([heading, *map(_row, plan.tables)], right=[1, 2, 3]),
        "",
        f"At least {total}" if plan.at_least else total,
    ]
    if plan.saved_calls:
        saved = f"{counted(plan.saved_calls, 'call')} and {duration(plan.saved_seconds)}"
        lines.append(f"That saves {saved} on reading every table whole.")
    if plan.counting_calls:
        lines.append(f"--count-rows asks for the sizes, in {counted(plan.counting_calls, 'call')}.")
    return lines + list(plan.notes)


def _row(table: TablePlan) -> list[str]:
    name = f"{table.name} ({table.partition})" if table.partition else table.name
    through = f", through {table.read_through}" if table.read_through else ""
    return [
        printable(name),
        "unknown" if table.rows is None else f"{table.rows:,}",
        f"{table.calls:,}",
        duration(table.seconds),
        printable(STRATEGIES[table.strategy] + through),
    ]
