"""Find the keys and relations of a source, and write them to a schema file to review."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from relnb import export
from relnb.cli.options import add_source_options, open_analysis
from relnb.errors import ExportError, SourceError
from relnb.export.phrases import printable
from relnb.model.wording import counted


def configure(parser: ArgumentParser) -> None:
    add_source_options(parser)
    parser.add_argument(
        "--output",
        "-o",
        default="relnb.toml",
        metavar="FILE",
        help="the file to write (relnb.toml), or - for standard output",
    )
    parser.add_argument("--force", action="store_true", help="replace the file if it exists")
    parser.add_argument(
        "--weak", action="store_true", help="also list the candidates that were left out"
    )


def run(args: Namespace) -> int:
    if args.output != "-" and Path(args.output).expanduser().is_file() and not args.force:
        raise ExportError(
            f"{args.output} exists, and may hold your review. "
            "Choose another file with --output, or replace it with --force."
        )
    analysis = open_analysis(args)
    try:
        report = analysis.read().report
    finally:
        if args.analysis:
            analysis.save(args.analysis)
    if report.status != "finished":
        print("relnb: paused, so nothing was written. Run it again to continue.", file=sys.stderr)
        return 4
    if args.weak:
        reported = {relation.id for relation in report.relations}
        for row in analysis.candidates(weak=True).iter_rows(named=True):
            if row["id"] not in reported:
                line = f"Left out: {row['id']}: {'; '.join(row['reasons'])}"
                print(printable(line), file=sys.stderr)
    if report.is_empty:
        raise SourceError("No key and no relation was found, so nothing was written.")
    schema = analysis.export("toml")
    if args.output == "-":
        sys.stdout.write(schema)
        return 0
    export.write_file(args.output, schema.encode())
    candidates = [relation for relation in report.relations if not relation.declared]
    contradicted = sum(relation.verdict == "contradicted" for relation in candidates)
    keys = sum(table.key_origin == "found" for table in report.tables)
    print(
        f"Wrote {counted(keys, 'found key')} and {counted(len(candidates), 'candidate')} "
        f"({contradicted:,} contradicted) to {args.output}.\n"
        f"Review it, then pass it to relnb check as --schema {args.output}."
    )
    return 0
