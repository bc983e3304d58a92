"""Show what changed between two saved analyses or JSON reports."""

import sys
from argparse import ArgumentParser, Namespace

from relnb.export import format_for, write_file
from relnb.export.analysis_file import read_analysis_file
from relnb.export.compare import COMPARISON_FORMATS, compare


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("before", metavar="BEFORE", help="the earlier file")
    parser.add_argument("after", metavar="AFTER", help="the later file")
    parser.add_argument(
        "--format",
        choices=COMPARISON_FORMATS,
        help="text by default, or what the name of --output shows",
    )
    parser.add_argument("--output", "-o", metavar="FILE", help="write the comparison to a file")
    parser.add_argument("--strict", action="store_true", help="let candidates regress too")
    parser.epilog = (
        "Exit codes: 0 no regression; 1 a declared relation or key is newly contradicted, or has "
        "more exceptions; 2 bad input, or nothing to compare; 3 something that was tested before "
        "could not be tested now; 4 the later analysis is not finished."
    )


def run(args: Namespace) -> int:
    before, after = (read_analysis_file(path).report for path in (args.before, args.after))
    comparison = compare(before, after)
    format = args.format or (args.output and format_for(args.output)) or "text"
    if args.output:
        write_file(args.output, comparison.export(format).encode())
    sys.stdout.write(comparison.export("text" if args.output else format))
    return comparison.exit_code(strict=args.strict)
