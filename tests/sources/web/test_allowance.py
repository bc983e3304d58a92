"""The shares of a platform's limits, judged by the server's own ledger."""

from email.utils import formatdate

import pytest

import relnb
from relnb.demo.loopback import Response
from relnb.sources.web import OData
from relnb.sources.web.limits import read_limits, retry_after
from tests.sources.web.support import DAY, busiest, outcome, read


def exact(name, limit, left, reset, now):
    prefix = "X-RateLimit-Minutely" if name == "minute" else "X-RateLimit"
    told = {"Limit": limit, "Remaining": left, "Reset": int((now + reset) * 1000)}
    return {f"{prefix}-{part}": value for part, value in told.items()}


SPAN = {"minute": 60, "hour": 3600, "day": DAY}
DIALECTS = {
    "ietf 07": lambda name, limit, left, reset, now: {
        "RateLimit": f"limit={limit}, remaining={left}, reset={reset}",
        "RateLimit-Policy": f"{limit};w={SPAN[name]}",
    },
    "ietf 06": lambda name, limit, left, reset, now: {
        "RateLimit-Limit": limit,
        "RateLimit-Remaining": left,
        "RateLimit-Reset": reset,
    },
    "policy alone": lambda name, limit, left, reset, now: {
        "RateLimit-Policy": f'"p";q={limit};w={SPAN[name]}'
    },
    "named": lambda name, limit, left, reset, now: {
        f"x-ratelimit-limit-{name}": limit,
        f"x-ratelimit-remaining-{name}": left,
    },
    "github": lambda name, limit, left, reset, now: {
        "x-ratelimit-limit": limit,
        "x-ratelimit-remaining": left,
        "x-ratelimit-reset": int(now + reset),
        "x-ratelimit-resource": "core",
    },
    "exact": exact,
    "hubspot": lambda name, limit, left, reset, now: {
        f"X-HubSpot-RateLimit-{'Max' if name == 'minute' else 'Daily'}": limit,
        f"X-HubSpot-RateLimit-{'' if name == 'minute' else 'Daily-'}Remaining": left,
        "X-HubSpot-RateLimit-Interval-Milliseconds": 60_000,
    },
    "xero": lambda name, limit, left, reset, now: {f"X-{name[:3]}Limit-Remaining": left},
    "salesforce": lambda name, limit, left, reset, now: {
        "Sforce-Limit-Info": f"api-usage={limit - left}/{limit}"
    },
}
CASES = [
    *((dialect, "minute") for dialect in DIALECTS if dialect not in ("github", "salesforce")),
    *((dialect, "hour") for dialect in ("ietf 07", "ietf 06", "named", "github")),
    *((dialect, "day") for dialect in DIALECTS if dialect != "github"),
]


def speak(platform, dialect, clock):
    def headers(partition):
        ((name, (left, reset)),) = platform._left(partition).items()
        return DIALECTS[dialect](name, platform.limits[name], left, reset, clock.time())

    platform._limit_headers = headers


@pytest.mark.parametrize(("dialect", "span"), CASES)
def test_no_share_is_exceeded_in_any_dialect(start, clock, dialect, span):
    platform = start(limits={span: 12})
    speak(platform, dialect, clock)
    analysis = read(platform.url, clock=clock)
    if span == "day":
        assert (analysis.report.status, len(platform.ledger)) == ("paused", 7)
        assert analysis.report.exit_code() == 4
        assert analysis.report.resume_at >= "2027-01-17"
    else:
        assert outcome(analysis) == ("confirmed", 125, 0)
        assert busiest(platform, SPAN[span]) == 9


def test_each_partition_has_its_own_allowance(start, clock):
    platform = start(partitions=["a", "b"], limits={"minute": 8, "day": 40})
    platform.use(20, "a")
    result = read(platform.connect(), clock=clock).report.relations[0]
    assert [each.verdict for each in result.partitions] == ["open", "confirmed"]
    assert busiest(platform, 60) == 6
    assert sum(call.partition == "a" for call in platform.ledger) == 4


def test_calls_by_others_count_and_a_new_read_asks_once(start, clock):
    platform = start(limits={"day": 100})
    platform.use(70)
    analysis = read(platform.url, clock=clock)
    (window,) = analysis.progress().windows
    assert (len(platform.ledger), window.own, window.others) == (1, 1, 70)
    analysis.read()
    assert (len(platform.ledger), analysis.report.status) == (2, "paused")
    platform.limits["day"] = 1000
    assert outcome(analysis.read()) == ("confirmed", 125, 0)


def test_stated_limits_hold_across_processes(start, clock):
    platform = start(limits={"minute": 8, "day": 20})
    platform.reports_limits = False
    for _ in range(3):
        analysis = read(OData(platform.url, limits=platform.limits), clock=clock)
        assert (analysis.report.status, len(platform.ledger)) == ("paused", 12)
    clock.sleep(DAY + 1)
    analysis = read(OData(platform.url, limits=platform.limits), clock=clock)
    assert outcome(analysis) == ("confirmed", 125, 0)
    assert (busiest(platform, 60), busiest(platform, DAY)) == (6, 12)


def test_a_limit_without_a_ceiling_holds_across_processes(start, clock):
    platform = start(limits={"day": 20})
    speak(platform, "xero", clock)
    for _ in range(2):
        read(platform.url, clock=clock)
    assert len(platform.ledger) == 12 + 1


@pytest.mark.parametrize("limits", [{"week": 5}, {"day": 0}, {"day": "many"}, 60])
def test_a_limit_that_makes_no_sense_is_refused(limits):
    with pytest.raises(relnb.SettingError, match="limit"):
        OData("http://127.0.0.1/", limits=limits)


def test_a_share_of_nothing_makes_no_call(start, clock):
    platform = start(limits={"minute": 60})
    analysis = read(platform.url, clock=clock, share_minute=0)
    assert (analysis.report.status, len(platform.ledger)) == ("paused", 1)


def fail_once(platform, response, at_call=5):
    platform.interfere = lambda asked: response if len(platform.ledger) == at_call else None


@pytest.mark.parametrize(
    ("response", "seconds"),
    [
        (Response(b"", 429, {"Retry-After": "17.5"}), 17.5),
        (Response(b"", 503, {"Retry-After": formatdate(20_834 * DAY + 90, usegmt=True)}), 90),
        (Response(b"", 403, {"Retry-After": 30}), 30),
        (Response({"message": "secondary rate limit"}, 403), 60),
        (Response(b"<html>Too many</html>", 429), 1),
        (Response(b"", 502), 0.25),
        (Response(b'{"value": [{"id"'), 0.25),
    ],
)
def test_a_passing_refusal_is_waited_out(start, clock, response, seconds):
    platform = start()
    fail_once(platform, response)
    assert outcome(read(platform.url, clock=clock)) == ("confirmed", 125, 0)
    assert platform.ledger[6].at - platform.ledger[5].at == seconds


def test_a_wait_of_more_than_an_hour_pauses_the_read(start, clock):
    platform = start()
    fail_once(platform, Response(b"", 429, {"Retry-After": 7200}))
    analysis = read(platform.url, clock=clock)
    assert analysis.report.resume_at == "2027-01-16T02:00:00+00:00"
    assert outcome(analysis.read()) == ("confirmed", 125, 0)


def test_endless_throttling_pauses_and_endless_faults_fail_the_table(start, clock):
    for status, ending, calls in ((429, "paused", 9), (500, "finished", 6)):
        platform = start()
        platform.interfere = lambda asked, status=status: (
            Response(b"", status) if asked.path.endswith("lines") else None
        )
        analysis = read(platform.url, clock=clock)
        assert analysis.report.status == ending
        assert outcome(analysis)[0] != "confirmed"
        assert sum(call.status == status for call in platform.ledger) == calls


def test_a_leaky_bucket_is_a_short_window():
    (reading,) = read_limits({"x-shopify-shop-api-call-limit": "32/40"}, 0)
    assert (reading.limit, reading.remaining, reading.seconds) == (40, 8, 20)


@pytest.mark.parametrize(
    "value", ["", "nan", "inf", "soon", "1e9", '"a";r=;t=x', "9" * 400, ";;,,="]
)
def test_malformed_headers_are_skipped(value):
    names = ["ratelimit", "ratelimit-policy", "x-ratelimit-remaining", "sforce-limit-info"]
    assert read_limits(dict.fromkeys(names, value), 0) == []
    assert retry_after({"retry-after": value}, 0) is None


def test_quotas_of_other_units_are_not_calls():
    headers = {"ratelimit-policy": '"b";q=9;w=60;qu="content-bytes"', "ratelimit": '"b";r=0;t=5'}
    assert read_limits(headers, 0) == []


def test_dataverse_tells_what_remains_of_five_minutes(start, clock):
    platform = start()

    def headers(partition):
        recent = sum(call.at > clock.time() - 300 for call in platform.ledger)
        return {"x-ms-ratelimit-burst-remaining-xrm-requests": 12 - recent}

    platform._limit_headers = headers
    assert outcome(read(platform.url, clock=clock)) == ("confirmed", 125, 0)
    assert busiest(platform, 300) == 9
