"""Copy the tour notebook to this folder and open it in JupyterLab."""

import shutil
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from relnb.atomic import replacing
from relnb.errors import RelnbError, import_extra

_PACKAGE = Path(__file__).resolve().parent.parent
_COPY = Path("relnb-tour.ipynb")


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--copy-only", action="store_true", help="do not start JupyterLab")
    parser.add_argument("lab_options", nargs="*", help="options for JupyterLab, after --")


def run(args: Namespace) -> int:
    if _COPY.exists():
        print(f"Keeping the {_COPY} that is here; remove it to get a new one.", file=sys.stderr)
    else:
        _copy_tour()
        print(f"Copied the tour to {_COPY}.", file=sys.stderr)
    if not args.copy_only:
        import_extra("jupyterlab.labapp", "lab").main([str(_COPY), *args.lab_options])
    return 0


def _copy_tour() -> None:
    in_wheel = _PACKAGE / "demo" / "tour.ipynb"
    tour = in_wheel if in_wheel.exists() else _PACKAGE.parent / "notebooks" / "tour.ipynb"
    try:
        with replacing(_COPY) as draft:
            shutil.copyfile(tour, draft)
    except OSError as error:
        raise RelnbError(
            f"The tour cannot be copied here: {error.strerror}. Run this in a folder of your own."
        ) from None
