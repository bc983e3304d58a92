"""Check the example files that ship with relnb, which hold some planted faults."""

import sys
from argparse import ArgumentParser, Namespace

from relnb import demo
from relnb.analysis import check


def configure(parser: ArgumentParser) -> None:
    parser.epilog = "The faults are meant, so this exits with 0 where `relnb check` gives 1."


def run(args: Namespace) -> int:
    sys.stdout.write(check(demo.files()).export("text"))
    return 0
