"""What tests in several folders share."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
TOOLS = Path(os.environ.get("RELNB_TOOLS", ROOT / ".tools"))
"""Where the scripts in .ci/setup/ install third-party servers and programs."""


def shared(*parts):
    """A path in the public reference data beside the checkout; skips where that is absent."""
    path = ROOT.parent.joinpath("shared", *parts)
    if not path.exists():
        pytest.skip(f"the reference data ../shared/{'/'.join(parts)} is absent")
    return path


def require(present, what):
    """Skip for want of a server or program, except under .ci/run, which installs them all."""
    if not present:
        if os.environ.get("RELNB_REQUIRE_SERVERS"):
            pytest.fail(f"{what} is missing, though .ci/run should provide it")
        pytest.skip(f"{what} is not available; .ci/run installs it")
    return present


class FakeClock:
    """Time that passes only when someone sleeps."""

    def __init__(self, now=1_800_000_000.0):
        self.now = now

    def time(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds
