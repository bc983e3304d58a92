"""List the declared relations of a source, without reading it."""

import json
from argparse import ArgumentParser, Namespace

from relnb.cli.options import add_source_options, open_analysis
from relnb.export.phrases import printable
from relnb.export.text import aligned
from relnb.model.wording import KINDS


def configure(parser: ArgumentParser) -> None:
    add_source_options(parser)
    parser.add_argument("--format", choices=("text", "json"), default="text")


def run(args: Namespace) -> int:
    declared = open_analysis(args).show()
    if args.format == "json":
        print(json.dumps(declared.to_dicts(), indent=2, ensure_ascii=False))
    elif declared.is_empty():
        print("No relation is declared. `relnb discover` looks for them.")
    else:
        rows = [[KINDS[kind], printable(name)] for kind, name in declared["kind", "id"].rows()]
        print("\n".join(aligned(rows)))
    return 0
