"""Drives a whole read through seeded faults, and checks what must hold whatever happens."""

import json
import random
import sqlite3
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from unittest import mock

import relnb
from relnb.demo.loopback import Response
from relnb.demo.server import platform
from relnb.sources.session import Paused
from relnb.sources.web import OAuth2, OData, cache
from tests.sources.web.support import DAY, TokenServer, books
from tests.support import FakeClock

SECRETS = (b"client-secret", b"header-secret", b"access-", b"row-value")
TIME_LIMIT = 0.25
PASSING_FAULTS = {
    "429": lambda: Response(b"", 429, {"Retry-After": 3}),
    "bare 429": lambda: Response(b"<html>Slow down</html>", 429),
    "5xx": lambda: Response(b"", 503),
    "cut-off JSON": lambda: Response(b'{"value": [{"id": 1'),
    "dropped connection": lambda: Response(iter([b'{"value":[]}']), headers={"Content-Length": 99}),
}


class Killed(BaseException):
    """The process is gone."""


class MortalClock:
    """Kills its process at some look at the time, which relnb takes between any two steps."""

    def __init__(self, clock, looks):
        self.sleep, self._clock, self._looks = clock.sleep, clock, looks

    def time(self):
        self._looks -= 1
        if self._looks < 0:
            raise Killed
        return self._clock.time()


class Simulation:
    """One platform, whose changes never touch the planted orphan and never make another."""

    def __init__(self, seed, folder, stack, *, time_outs):
        self.random = pick = random.Random(seed)
        self.folder, self.time_outs = folder, time_outs
        self.clock = FakeClock(20_834 * DAY + pick.randrange(DAY))
        self.faults = Counter()
        # The first row of a page is the one that a shift would hide.
        self.orphan = pick.choice([None, 10 * pick.randint(1, 5) + 1, pick.randint(1, 65)])
        self.next_id = 100
        self.limits = {"minute": pick.choice([8, 60]), "day": pick.choice([20, 40, 500])}
        tables = books(pick.choice([15, 300]), 65, orphans=[self.orphan])
        arguments = {"limits": self.limits, "clock": self.clock, "groups": pick.random() < 0.3}
        self.platform = stack.enter_context(platform(tables, page_rows=10, **arguments))
        self.platform.next_links = pick.random() < 0.7
        self.platform.reports_limits = pick.random() < 0.7
        self.platform.options = dict.fromkeys(
            pick.choice([(), (), ("$filter",), ("$apply",)]), pick.choice(["ignored", "refused"])
        )
        self.platform.interfere = self.interfere
        self.tokens = stack.enter_context(TokenServer(self.clock))
        self.sittings, self.last_token = 0, None

    def happens(self, fault, chance):
        happens = self.random.random() < chance
        self.faults[fault] += happens
        return happens

    def interfere(self, asked):
        # A platform that rejects a token on its first use refuses the account.
        token = asked.headers["authorization"]
        if token == self.last_token and self.happens("expired token", 0.03):
            self.tokens.expiry.clear()
        self.last_token = token
        if not self.tokens.accepts(asked):
            return Response(b"", 401)
        if self.time_outs and self.happens("time-out", 0.005):
            time.sleep(TIME_LIMIT * 1.1)
        for fault, response in PASSING_FAULTS.items():
            if "$metadata" not in asked.path and self.happens(fault, 0.025):
                return response()
        if "$skiptoken" in asked.options and self.happens("expired cursor", 0.05):
            return Response(b"", 410)
        if self.happens("change between two calls", 0.1):
            self.change_rows()
        return None

    def change_rows(self):
        self.next_id += 1
        match self.random.randrange(4):
            case 0:
                self.platform.insert("invoices", {"id": 1000 + self.next_id})
                self.platform.insert(
                    "lines", {"id": self.next_id, "invoice_id": 1000 + self.next_id}
                )
            case 1:
                invoice = self.random.randint(1, 15)
                self.platform.delete("lines", f"invoice_id eq {invoice}")
                self.platform.delete("invoices", f"id eq {invoice}")
            case _:
                line = self.random.randint(1, 30)
                self.platform.delete("lines", f"id eq {line} and id ne {self.orphan or 0}")

    def spoil_cache(self, stack):
        files = list(self.folder.glob("*.sqlite"))
        if files and self.happens("damaged cache", 0.1):
            with files[0].open("r+b") as file:
                file.seek(self.random.randrange(max(files[0].stat().st_size, 1)))
                file.write(self.random.randbytes(300))
        elif files and self.happens("locked cache", 0.1):
            with suppress(sqlite3.DatabaseError):
                stack.enter_context(closing(sqlite3.connect(files[0]))).execute("BEGIN EXCLUSIVE")
        elif self.happens("full cache", 0.1):
            stack.enter_context(mock.patch.object(cache, "_connect", _on_a_full_disk))

    def sit(self):
        """One process: it reads until it finishes, pauses or is killed."""
        self.sittings += 1
        looks = self.random.randint(20, 400) if self.random.random() < 0.3 else 10**9
        source = OData(
            self.platform.url,
            {"X-Key": "header-secret"},
            OAuth2(self.tokens.origin, "app", "client-secret"),
            limits=None if self.platform.reports_limits else self.limits,
        )
        settings = {"declared_only": True, "cache_dir": self.folder, "cache_days": 90}
        if self.time_outs:
            settings["timeout"] = TIME_LIMIT
        with ExitStack() as stack:
            self.spoil_cache(stack)
            try:
                analysis = relnb.check(source, clock=MortalClock(self.clock, looks), **settings)
                analysis.save(self.folder / "analysis.json")
            except Killed:
                self.faults["kill"] += 1
                return None
            except Paused:  # The day's share has no room even for the description.
                self.clock.sleep(DAY + 2)
                return None
        (self.folder / "journal.ndjson").write_text(analysis.export("ndjson"))
        return analysis.report

    def run(self):
        for _ in range(80):
            report = self.sit()
            self.check(report)
            if report and report.status == "finished":
                return report.relations[0].verdict
            if report:
                self.clock.sleep(DAY + 2)
                for _ in range(self.random.randrange(6)):
                    self.faults["change overnight"] += 1
                    self.change_rows()
        raise AssertionError("the read does not end")

    def check(self, report):
        if report:
            wrong = "confirmed" if self.orphan else "contradicted"
            assert report.relations[0].verdict != wrong, "a wrong verdict"
            assert not report.failed_keys, "a wrong verdict on a key"
        # Each new process may make one call to learn what remains.
        spare = self.sittings - 1 if self.platform.reports_limits else 0
        for span, seconds, share in (("minute", 60, 0.75), ("day", DAY, 0.6)):
            calls = Counter(call.at // seconds for call in self.platform.ledger)
            assert max(calls.values(), default=0) <= self.limits[span] * share + spare, "a share"
        if (self.folder / "analysis.json").exists():
            assert json.loads((self.folder / "analysis.json").read_bytes()), "a lost analysis"
        for path in self.folder.iterdir():
            assert not any(secret in path.read_bytes() for secret in SECRETS), "a secret"


def _on_a_full_disk(path, connect=cache._connect):
    store = connect(path)
    with store.responses.connection() as database:
        database.execute("PRAGMA max_page_count = 1")
    return store


def simulate(seed, folder, *, time_outs=False):
    """The final verdict of one run, and the faults that it met."""
    with ExitStack() as stack:
        stack.enter_context(mock.patch.object(cache, "_BUSY_MILLISECONDS", 1))
        simulation = Simulation(seed, folder, stack, time_outs=time_outs)
        return simulation.run(), simulation.faults
