import pytest

import relnb
from relnb.model.plan import Window
from tests.reading.platform import Platform, refers, rows
from tests.support import FakeClock

DAY = 86_400


def plan(pages, *windows):
    platform = Platform({"a": rows(pages, up=int)}, [refers("a", "up", "a")], page_rows=1)
    platform.abilities["page_rows"] = 1
    platform.windows = lambda: windows
    return relnb.Analysis(platform, clock=FakeClock(0)).count_rows()


@pytest.mark.parametrize(("pages", "minutes"), [(45, 0), (46, 1), (90, 1), (91, 2)])
def test_only_the_share_of_a_minute_is_planned(pages, minutes):
    assert plan(pages, Window(seconds=60, limit=60, share=0.75)).seconds // 60 == minutes


def test_calls_by_others_and_the_time_to_the_reset_count():
    day = Window(seconds=DAY, limit=1000, share=0.6, others=500, resets_at=DAY / 2)
    assert plan(100, day).seconds < 60
    assert plan(1000, day).seconds == pytest.approx(1.5 * DAY, abs=300)
