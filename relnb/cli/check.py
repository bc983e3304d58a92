"""Test every relation of a source, and print the report."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress

from relnb import export
from relnb.cli.options import add_source_options, open_analysis
from relnb.errors import SettingError


def configure(parser: ArgumentParser) -> None:
    add_source_options(parser)
    parser.add_argument(
        "--format",
        choices=(*export.FORMATS, "excel"),
        help="text by default, or what the name of --output shows",
    )
    parser.add_argument("--output", "-o", metavar="FILE", help="write the report to a file")
    parser.add_argument("--strict", action="store_true", help="let candidates fail the check too")
    parser.epilog = (
        "Exit codes: 0 all is well; 1 a declared relation or key fails; 2 bad input, or nothing "
        "to test; 3 a needed table could not be read; 4 paused, run it again to continue."
    )


def run(args: Namespace) -> int:
    format = args.format or (export.format_for(args.output) if args.output else "text")
    if format is None:
        raise SettingError(f"The name {args.output} shows no format. Add --format.")
    if format == "excel" and not args.output:
        raise SettingError("A workbook needs a file: add --output report.xlsx.")
    analysis = open_analysis(args)
    if analysis.report.status == "finished" and "refresh" not in args:
        analysis.configure(refresh=True)  # A nightly check never replays its last result.
    try:
        with suppress(KeyboardInterrupt):  # Ctrl-C is Stop: report what was read.
            analysis.read()
    finally:
        if args.analysis:
            analysis.save(args.analysis)
    if args.output:
        analysis.write(args.output, format)
    sys.stdout.write(analysis.export("text" if args.output else format))
    return analysis.report.exit_code(strict=args.strict)
