"""The `relnb` command. Each verb is a module with `configure` and `run`."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from relnb.errors import RelnbError
from relnb.export.phrases import printable
from relnb.sources.session import Paused
from relnb.version import __version__

VERBS = ("check", "show", "plan", "discover", "compare", "lineage", "load", "stage", "demo", "tour")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="relnb",
        description="Find which columns refer to which tables, and prove it on every filled value.",
    )
    parser.add_argument("--version", action="version", version=f"relnb {__version__}")
    verbs = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in VERBS:
        module = import_module(f"relnb.cli.{name}")
        verb = verbs.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.configure(verb)
        verb.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(encoding="utf-8", errors="backslashreplace")  # Reports are UTF-8 everywhere.
    try:
        code: int = args.run(args)
        sys.stdout.flush()
    except RelnbError as error:
        print("relnb:", "\n".join(map(printable, str(error).splitlines())), file=sys.stderr)
        return 4 if isinstance(error, Paused) else 2
    except KeyboardInterrupt:
        print("relnb: stopped.", file=sys.stderr)
        return 4
    except BrokenPipeError:  # As after `| head`; Python would complain again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return code
