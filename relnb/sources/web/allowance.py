"""Keeps the calls to one partition within the user's share of each of the platform's limits."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from relnb.errors import SettingError, suggestion
from relnb.model.plan import Window
from relnb.model.wording import duration
from relnb.sources.session import Paused, Session, timestamp
from relnb.sources.web.limits import DAY, HOUR, MINUTE, SPANS, Reading
from relnb.sources.web.tally import Tally

_MARGIN = 1.0
"""Resets are told in whole seconds, and may have been rounded down."""

Limits = Mapping[str | int, int]
"""Calls per `second`, `minute`, `hour` or `day`, or per a number of seconds."""


def stated_limits(limits: Limits) -> dict[float, int]:
    """Check the limits that a user states, and key them by their span in seconds."""
    if not isinstance(limits, Mapping):
        raise SettingError('Give limits as calls per span, such as {"minute": 60, "day": 5000}.')
    checked: dict[float, int] = {}
    for span, calls in limits.items():
        seconds = SPANS.get(str(span)) or (int(span) if str(span).isdecimal() else 0)
        if not seconds:
            raise SettingError(
                f"A limit is per second, minute, hour, day or a number of seconds, not per "
                f"{span!r}.{suggestion(str(span), SPANS)}"
            )
        if type(calls) is not int or calls < 1:
            raise SettingError(f"The limit per {span} must be a whole number above 0.")
        checked[seconds] = calls
    return checked


@dataclass
class _Limit:
    seconds: float
    calls: int
    used: int | None = None
    """As the platform last told it, plus the calls sent since. Without it, the tally counts."""
    resets_at: float = 0


class Allowance:
    """The limits of one partition, and what is left of the user's share of them."""

    def __init__(
        self,
        partition: str,
        stated: Mapping[float, int],
        session: Callable[[], Session],
        tally_path: Callable[[], Path],
    ) -> None:
        self._partition = partition
        self._stated = stated
        self._session = session
        self._tally_path = tally_path
        self._tally = Tally()
        self._limits = {f"stated {span}": _Limit(span, calls) for span, calls in stated.items()}
        self._most_remaining: dict[str, float] = {}
        self._held_until = 0.0
        self._heard_at = -math.inf
        self._may_ask = self._just_asked = False
        if stated:
            self._share_tally()

    def begin(self) -> None:
        """A new read may make one call to learn what remains, unless that was just told."""
        self._may_ask = self._now() - self._heard_at > MINUTE

    def wait_for_turn(self) -> None:
        """Return when a call fits in every share. Raises `Paused` where that takes too long."""
        session = self._session()
        session.raise_if_stopped()
        while delay := self._delay():
            session.note(
                "wait",
                f"Waiting {duration(delay)} for the platform's allowance.",
                partition=self._partition,
                seconds=round(delay, 3),
            )
            session.wait(delay)

    def spend(self) -> None:
        """Wait for a turn, and count a call as sent."""
        self.wait_for_turn()
        now = self._now()
        self._just_asked, self._may_ask = self._may_ask, False
        self._tally.add(now)
        for limit in self._limits.values():
            if limit.used is not None:
                if now >= limit.resets_at:
                    limit.used, limit.resets_at = 0, now + limit.seconds
                limit.used += 1

    def learn(self, readings: list[Reading]) -> None:
        """Take what an answer says. A limit that it does not mention stays as it was."""
        now = self._heard_at = self._now()
        self._held_until = 0
        for reading in readings:
            if limit := self._updated(reading, now):
                # Another thread may be drawing the windows.
                self._limits = {**self._limits, reading.name: limit}

    def hold(self, seconds: float) -> None:
        """The platform asks for no call in this time."""
        self._held_until = self._now() + seconds

    def is_spent(self) -> bool:
        """Whether the platform says that one of its limits is used up."""
        now = self._now()
        return any(self._used(limit, now) >= limit.calls for limit in self._limits.values())

    def windows(self) -> list[Window]:
        now = self._now()
        return [self._window(limit, now) for limit in self._limits.values()]

    def _now(self) -> float:
        return self._session().clock.time()

    def _share_tally(self) -> None:
        try:
            self._tally.share(self._tally_path(), self._now())
        except OSError as error:
            raise SettingError(
                f"relnb must count its own calls to this platform, but cannot write to "
                f"{self._tally_path().parent}: {error.strerror}. Choose another cache_dir."
            ) from None

    def _updated(self, reading: Reading, now: float) -> _Limit | None:
        known = self._limits.get(reading.name)
        # A reset in the past shows that the two clocks differ.
        resets_at = reading.resets_at if (reading.resets_at or 0) > now - _MARGIN else None
        seconds = reading.seconds or max(_span(resets_at, now), known.seconds if known else 0)
        if reading.remaining is None:
            if not reading.seconds or not reading.limit or (known and known.used is not None):
                return None
            self._share_tally()
            return _Limit(seconds, int(reading.limit))
        calls = int(reading.limit or self._ceiling(reading.name, seconds, reading.remaining, now))
        ends = resets_at + _MARGIN if resets_at else now + seconds
        used = calls - int(reading.remaining)
        if reading.lags and known and not self._just_asked:
            used = max(used, self._used(known, now))
        return _Limit(seconds, calls, used, ends)

    def _ceiling(self, name: str, seconds: float, remaining: float, now: float) -> float:
        """The size of a limit of which only the remainder is told."""
        if seconds in self._stated:
            return self._stated[seconds]
        self._share_tally()
        most = self._most_remaining[name] = max(self._most_remaining.get(name, 0), remaining)
        return max(most + 1, remaining + self._tally.since(now - seconds))

    def _share(self, limit: _Limit) -> float:
        settings = self._session().settings
        if limit.seconds <= MINUTE:
            return settings.share_minute
        return settings.share_hour if limit.seconds <= HOUR else settings.share_day

    def _used(self, limit: _Limit, now: float) -> int:
        if limit.used is None:
            return self._tally.since(now - limit.seconds)
        return limit.used if now < limit.resets_at else 0

    def _free_at(self, limit: _Limit, now: float) -> float | None:
        """When this limit has room again; `None` if it has room now."""
        share = self._share(limit)
        if not share:
            raise Paused(f"The share of {_name(limit)} is 0 %. Raise it, and read again.")
        allowed = max(1, math.floor(limit.calls * share + 1e-9))
        if self._used(limit, now) < allowed:
            return None
        if limit.used is not None:
            return limit.resets_at
        # The platform counts from when a call arrives, which is a little later.
        return self._tally.latest(allowed) + limit.seconds * 1.0001 + 0.05

    def _delay(self) -> float:
        now = self._now()
        self._tally.catch_up(now)
        waits = [now]
        stops: list[tuple[float, str]] = []
        if self._held_until <= now + HOUR:
            waits.append(self._held_until)
        elif not self._may_ask:
            stops.append((self._held_until, "The platform takes no more calls for now"))
        for limit in self._limits.values():
            if (free_at := self._free_at(limit, now)) is None:
                continue
            if limit.seconds < DAY and free_at <= now + HOUR + 2 * _MARGIN:
                waits.append(free_at)
            elif limit.used is None:
                # One call would fit sooner, but a new read is worth it when all are free again.
                stops.append((self._tally.latest(1) + limit.seconds + _MARGIN, self._spent(limit)))
            elif not self._may_ask:
                stops.append((free_at, self._spent(limit)))
        if stops:
            resume_at, reason = max(stops)
            self._heard_at = -math.inf
            raise Paused(f"{reason}. Read again after {timestamp(resume_at)}.", resume_at)
        return max(waits) - now

    def _spent(self, limit: _Limit) -> str:
        share = f"{self._share(limit) * 100:g} % of {limit.calls:,} calls"
        return f"The share of {_name(limit)} is used up ({share})"

    def _window(self, limit: _Limit, now: float) -> Window:
        used = self._used(limit, now)
        running = limit.used is not None and now < limit.resets_at
        start = (limit.resets_at - _MARGIN if running else now) - limit.seconds
        own = min(used, self._tally.since(start - 1e-3))
        return Window(
            partition=self._partition,
            seconds=limit.seconds,
            limit=limit.calls,
            share=self._share(limit),
            own=own,
            others=used - own,
            resets_at=limit.resets_at if running else None,
        )


def _span(resets_at: float | None, now: float) -> float:
    """The shortest usual window that a reset fits in."""
    left = resets_at - now - 2 * _MARGIN if resets_at else 0
    return next((span for span in (MINUTE, HOUR) if left <= span), DAY)


def _name(limit: _Limit) -> str:
    names = {1: "a second", MINUTE: "a minute", HOUR: "an hour", DAY: "a day"}
    return names.get(int(limit.seconds)) or duration(limit.seconds)
