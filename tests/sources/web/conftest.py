from contextlib import ExitStack

import pytest

from relnb.demo.server import platform
from tests.sources.web.support import books
from tests.support import FakeClock


@pytest.fixture
def clock():
    return FakeClock(20_834 * 86400.0)


@pytest.fixture
def running():
    """Closes each server that is given to it when the test ends."""
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def start(running, clock):
    """Starts a demo platform with ten rows a page and no limits, unless told otherwise."""

    def start(tables=None, **arguments):
        arguments = {"limits": {}, "page_rows": 10, "clock": clock, **arguments}
        return running(platform(tables or books(), **arguments))

    return start
