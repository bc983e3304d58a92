"""What the rate-limit headers of an answer say, in each of their dialects.

A malformed field is skipped, as the IETF draft asks.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz

MINUTE, HOUR, DAY = 60, 3600, 86400
SPANS = {"second": 1, "minute": MINUTE, "hour": HOUR, "day": DAY}

_NUMBER = re.compile(r"\s*(-?\d{1,15}(?:\.\d+)?)\s*(?:[,;]|$)")
_PARAMETER = re.compile(r'(\w+)\s*=\s*"?([^";,\s]*)')
_EPOCH_SECONDS, _EPOCH_MILLISECONDS = 1e9, 1e12

Headers = Mapping[str, str]
"""Names are in lower case."""


@dataclass(frozen=True)
class Reading:
    """One limit, as far as an answer describes it."""

    name: str
    seconds: float | None
    limit: float | None = None
    remaining: float | None = None
    resets_at: float | None = None
    lags: bool = False
    """The latest calls may not be counted yet."""


def read_limits(headers: Headers, now: float) -> list[Reading]:
    """Every limit that the headers mention."""
    told = {name: value for name, value in headers.items() if "limit" in name}
    if not told:
        return []
    dialects = (_ietf, _unnamed_window, _named_windows, _hubspot, _remainders, _used_of_limit)
    readings = (reading for dialect in dialects for reading in dialect(told, now))
    return [reading for reading in readings if reading.limit or reading.remaining is not None]


def retry_after(headers: Headers, now: float) -> float | None:
    """The seconds that `Retry-After` asks for, given as a number or as a date."""
    value = headers.get("retry-after", "")
    seconds = _number(value)
    if seconds is None and (moment := parsedate_tz(value)) and moment[0] < 10_000:
        seconds = mktime_tz(moment) - now
    return None if seconds is None else max(seconds, 0)


def _number(value: str | None) -> float | None:
    match = _NUMBER.match(value or "")
    return float(match[1]) if match else None


def _moment(value: str | None, now: float) -> float | None:
    """A reset is told in seconds from now, or in seconds or milliseconds since 1970."""
    number = _number(value)
    if number is None:
        return None
    if number >= _EPOCH_MILLISECONDS:
        return number / 1000
    return number if number >= _EPOCH_SECONDS else now + number


def _triple(headers: Headers, pattern: str, seconds: float | None, now: float) -> Reading:
    limit, remaining, reset = (
        headers.get(pattern.format(part)) for part in ("limit", "remaining", "reset")
    )
    return Reading(pattern, seconds, _number(limit), _number(remaining), _moment(reset, now))


def _items(field: str) -> dict[str, dict[str, str]]:
    """Read `"a";q=1;w=2, "b";q=3` as the parameters of each item."""
    parts = (item.partition(";") for item in field.split(","))
    return {name.strip(' "'): dict(_PARAMETER.findall(rest)) for name, _, rest in parts if name}


def _ietf(headers: Headers, now: float) -> Iterator[Reading]:
    state = headers.get("ratelimit", "")
    policies = _items(headers.get("ratelimit-policy") or headers.get("ratelimit-limit", ""))
    if re.search(r";\s*r=", state) or any("q" in policy for policy in policies.values()):
        yield from _ietf_by_name(policies, _items(state), now)
        return
    # Drafts 06 and 07 report on one policy, which is known by its quota.
    current = _triple(dict(_PARAMETER.findall(state)), "{}", None, now)
    if current.remaining is None:
        current = _triple(headers, "ratelimit-{}", None, now)
    spans = {_number(quota): _number(policy.get("w")) for quota, policy in policies.items()}
    seconds = spans.pop(current.limit, None)
    name = f"ietf {seconds or current.limit}"
    yield Reading(name, seconds, current.limit, current.remaining, current.resets_at)
    yield from (Reading(f"ietf {span}", span, quota) for quota, span in spans.items() if span)


def _ietf_by_name(
    policies: dict[str, dict[str, str]], states: dict[str, dict[str, str]], now: float
) -> Iterator[Reading]:
    for name in {**policies, **states}:
        told = {**policies.get(name, {}), **states.get(name, {})}
        if told.get("qu", "requests") in ("requests", "request"):
            seconds, limit, remaining = (_number(told.get(letter)) for letter in "wqr")
            yield Reading(f"ietf {name}", seconds, limit, remaining, _moment(told.get("t"), now))


def _unnamed_window(headers: Headers, now: float) -> Iterator[Reading]:
    """GitHub counts an hour and Exact Online a day, under the same names."""
    in_milliseconds = (_number(headers.get("x-ratelimit-reset")) or 0) >= _EPOCH_MILLISECONDS
    seconds = None
    if in_milliseconds or "x-ratelimit-minutely-limit" in headers:
        seconds = DAY
    elif "x-ratelimit-resource" in headers:
        seconds = HOUR
    yield _triple(headers, "x-ratelimit-{}", seconds, now)
    yield _triple(headers, "x-rate-limit-{}", None, now)


def _named_windows(headers: Headers, now: float) -> Iterator[Reading]:
    yield _triple(headers, "x-ratelimit-minutely-{}", MINUTE, now)
    for name, seconds in SPANS.items():
        if f"x-ratelimit-limit-{name}" in headers or f"x-ratelimit-remaining-{name}" in headers:
            yield _triple(headers, f"x-ratelimit-{{}}-{name}", seconds, now)


def _hubspot(headers: Headers, now: float) -> Iterator[Reading]:
    def told(name: str) -> float | None:
        return _number(headers.get(f"x-hubspot-ratelimit-{name}"))

    seconds = (told("interval-milliseconds") or 10_000) / 1000
    yield Reading("hubspot", seconds, told("max"), told("remaining"))
    yield Reading("hubspot day", DAY, told("daily"), told("daily-remaining"))


def _remainders(headers: Headers, now: float) -> Iterator[Reading]:
    """Xero and Dataverse tell only what remains."""
    for name, seconds in (("min", MINUTE), ("appmin", MINUTE), ("day", DAY)):
        remaining = _number(headers.get(f"x-{name}limit-remaining"))
        yield Reading(f"xero {name}", seconds, remaining=remaining)
    remaining = _number(headers.get("x-ms-ratelimit-burst-remaining-xrm-requests"))
    yield Reading("dataverse", 5 * MINUTE, remaining=remaining)


def _used_of_limit(headers: Headers, now: float) -> Iterator[Reading]:
    usage = r"(\d{1,15})/(\d{1,15})"
    if match := re.match(usage, headers.get("x-shopify-shop-api-call-limit", "")):
        used, size = map(int, match.groups())
        # The window is the time in which a full bucket drains.
        yield Reading("shopify", min(size / 2, 20), size, size - used)
    told = headers.get("sforce-limit-info", "")
    for name, *counts in re.findall(rf"([\w-]*api-usage)={usage}", told):
        used, size = map(int, counts)
        yield Reading(name, DAY, size, size - used, lags=True)
