"""Sends every call: within the allowance, to the platform's own origin, with bounded retries."""

import base64
import logging
import re
import time
import weakref
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import httpx
import msgspec

from relnb.errors import SettingError, TableError
from relnb.sources.records import decode_json
from relnb.sources.session import Paused, Session
from relnb.sources.web.address import Address, escape, shown
from relnb.sources.web.allowance import Allowance
from relnb.sources.web.auth import OAuth2, certificates
from relnb.sources.web.limits import DAY, read_limits, retry_after
from relnb.version import __version__

MAX_BYTES = 128 * 2**20
MAX_SECONDS = 120
"""For the first byte of an answer, and again for the rest of it."""
FAULT_WAITS = (0.25, 0.5, 1, 2, 4)
THROTTLE_WAITS = (1, 2, 4, 8, 16, 32, 60, 120)
_MAX_REDIRECTS = 5
_QUOTED_CHARACTERS = 200
_PASSING = {408, 500, 502, 503, 504}
_THROTTLED = re.compile(rb"REQUEST_LIMIT_EXCEEDED|rate limit", re.IGNORECASE)
_PLAIN_HEADERS = {"accept", "accept-encoding", "connection", "host", "user-agent", "prefer"}


_partition: ContextVar[str | None] = ContextVar("partition of the call under way", default=None)
# httpx logs each URL in full, with the row values of a look-up and any key in the query.
logging.getLogger("httpx").addFilter(lambda record: _partition.get() is None)


class Refused(TableError):
    """The platform answered with an error."""

    def __init__(self, status: int, detail: str = "") -> None:
        answer = f"{status} {httpx.codes.get_reason_phrase(status)}".strip()
        super().__init__(f"The platform answered {answer}{f': {detail}' if detail else '.'}")
        self.status = status
        self.detail = detail

    @property
    def denied(self) -> bool:
        """The account is at fault, not the way of asking."""
        return self.status in (401, 403)


class Oversized(TableError):
    """An answer is too large to take."""


class Fault(TableError):
    """Something went wrong that may pass."""


@dataclass(frozen=True)
class Reply:
    """A successful answer, read to its end."""

    url: str
    response: httpx.Response
    body: bytes

    def json(self) -> Any:
        body = self.body.removeprefix(b"\xef\xbb\xbf")
        self.refuse_web_page()
        try:
            return decode_json(body)
        except ValueError, ArithmeticError, RecursionError:
            raise Fault("The platform's answer is cut off, or is not JSON.") from None

    def refuse_web_page(self) -> None:
        if re.search(rb"<(!doctype )?html", self.body[:500], re.I) and b"<" in self.body[:20]:
            raise TableError(
                "The platform answered with an HTML page instead of data, probably a login page. "
                "Check the address and the sign-in."
            )


class _Cookies(httpx.Cookies):
    def extract_cookies(self, response: httpx.Response) -> None:
        if "set-cookie" in response.headers:
            super().extract_cookies(response)


class _Client(httpx.Client):
    """Skips the merging of URLs and cookies, which takes a fifth of the time of a quick call."""

    @cached_property
    def cookies(self) -> httpx.Cookies:
        return _Cookies()

    def get_request(self, url: str, accept: str, seconds: float) -> httpx.Request:
        request = httpx.Request(
            "GET",
            url,
            headers=self.headers,
            cookies=self.cookies,
            extensions={"timeout": httpx.Timeout(seconds).as_dict()},
        )
        if request.headers["accept"] == "*/*":
            request.headers["accept"] = accept
        return request


class Fetcher:
    """One account's calls to one platform."""

    def __init__(
        self,
        address: Address,
        headers: Mapping[str, str],
        auth: httpx.Auth | None,
        session: Callable[[], Session],
        allowance: Callable[[str], Allowance],
    ) -> None:
        self.calls: Counter[str] = Counter()
        self._address = address
        self._auth = auth
        self._session = session
        self._allowance = allowance
        self._answered = False
        self._headers = {"User-Agent": f"relnb/{__version__}", **_checked(headers)}
        self._client: _Client | None = None

    def get[T](self, url: str, partition: str, parse: Callable[[Reply], T], accept: str) -> T:
        """Call until `parse` takes the answer. It raises `Fault` for one worth asking again."""
        faults, throttles = iter(FAULT_WAITS), iter(THROTTLE_WAITS)
        while True:
            try:
                response, body = self._follow_redirects(url, partition, accept)
                if response.is_success:
                    return parse(Reply(url, response, body))
                if self._is_throttled(response, body, partition):
                    self._back_off(response, body, partition, next(throttles, None))
                    continue
                refusal = Refused(response.status_code, self._quote(response, body))
                if response.status_code not in _PASSING:
                    raise refusal
                raise Fault(str(refusal))
            except Fault as fault:
                if (delay := next(faults, None)) is None:
                    raise
                self._session().note("retry", f"{fault} Trying again.", partition=partition)
                self._session().wait(delay)

    def close(self) -> None:
        if self._client is not None:
            self._client.close()
            self._client = None

    def _follow_redirects(
        self, url: str, partition: str, accept: str
    ) -> tuple[httpx.Response, bytes]:
        for _ in range(_MAX_REDIRECTS + 1):
            response, body = self._send(url, partition, accept)
            if response.next_request is None:
                return response, body
            target = response.next_request.url
            if not self._address.is_own(target):
                raise TableError(
                    f"The platform redirects to {target.scheme}://{target.netloc.decode()}, which "
                    "gets no credentials. Check the sign-in, or use that address yourself."
                )
            url = self._address.follow(str(target), url)
        raise TableError(f"The platform redirects more than {_MAX_REDIRECTS} times in a row.")

    def _send(self, url: str, partition: str, accept: str) -> tuple[httpx.Response, bytes]:
        session = self._session()
        client = self._client or self._connect()
        seconds = min(session.settings.timeout, MAX_SECONDS)
        if isinstance(self._auth, OAuth2):
            self._auth.clock = session.clock
        # Waiting comes before signing, or a token could expire in between.
        self._allowance(partition).wait_for_turn()
        under_way = _partition.set(partition)
        try:
            request = client.get_request(self._address.signed(url), accept, seconds)
            with closing(client.send(request, stream=True)) as response:
                return response, self._read(response, time.monotonic() + seconds)
        except httpx.InvalidURL, httpx.LocalProtocolError:
            raise TableError("A link or a credential holds characters that HTTP forbids.") from None
        except httpx.RequestError as error:
            raise self._unreachable(error, url, partition) from None
        finally:
            _partition.reset(under_way)

    def _connect(self) -> _Client:
        # Hooks see every call, including those that a sign-in repeats.
        self._client = _Client(
            headers=self._headers,
            auth=self._auth,
            verify=certificates(),
            event_hooks={"request": [self._before], "response": [self._after]},
        )
        weakref.finalize(self, self._client.close)
        return self._client

    def _before(self, request: httpx.Request) -> None:
        if self._address.is_own(request.url):
            partition = _partition.get() or ""
            self._allowance(partition).spend()
            self.calls[partition] += 1

    def _after(self, response: httpx.Response) -> None:
        if not self._address.is_own(response.request.url):
            return
        partition = _partition.get() or ""
        self._answered = True
        self._journal(str(response.request.url), partition, response.status_code)
        allowance, now = self._allowance(partition), self._session().clock.time()
        headers = dict(response.headers.items())
        allowance.learn(read_limits(headers, now))
        if not response.is_success and (seconds := retry_after(headers, now)):
            allowance.hold(seconds)

    def _journal(self, url: str, partition: str, outcome: int | str) -> None:
        call = shown(url, hidden=self._address.params)
        self._session().note(
            "request", f"GET {call}: {outcome}", url=call, partition=partition, status=outcome
        )

    def _read(self, response: httpx.Response, deadline: float) -> bytes:
        if "," in response.headers.get("content-encoding", ""):
            raise TableError("The platform's answer is compressed more than once.")
        chunks, size = [], 0
        for chunk in response.iter_bytes():
            chunks.append(chunk)
            size += len(chunk)
            if size > MAX_BYTES:
                raise Oversized(f"The platform's answer is larger than {MAX_BYTES >> 20} MiB.")
            if time.monotonic() > deadline:
                raise Oversized("The platform's answer does not end within the time limit.")
            self._session().raise_if_stopped()
        return b"".join(chunks)

    def _unreachable(self, error: httpx.RequestError, url: str, partition: str) -> TableError:
        name = type(error).__name__
        self._journal(url, partition, name)
        if isinstance(error, httpx.ConnectError) and not self._answered:
            return TableError(f"{self._address.origin} cannot be reached: {error}.")
        return Fault(f"The platform's answer was cut off or did not come in time ({name}).")

    def _is_throttled(self, response: httpx.Response, body: bytes, partition: str) -> bool:
        if response.status_code == httpx.codes.FORBIDDEN:
            asks_to_wait = "retry-after" in response.headers or _THROTTLED.search(body[:2000])
            return bool(asks_to_wait) or self._allowance(partition).is_spent()
        return response.status_code == httpx.codes.TOO_MANY_REQUESTS

    def _back_off(
        self, response: httpx.Response, body: bytes, partition: str, delay: float | None
    ) -> None:
        allowance = self._allowance(partition)
        if delay is None:
            raise Paused("The platform keeps refusing calls as too many. Read again later.")
        if retry_after(response.headers, self._session().clock.time()) is not None:
            return
        if b"REQUEST_LIMIT_EXCEEDED" in body and b"concurrent" not in body.lower():
            allowance.hold(DAY)  # Salesforce's day is used up, and it does not say until when.
        else:
            # GitHub refuses with 403, and wants a minute or more.
            allowance.hold(max(delay, 60) if response.status_code == 403 else delay)

    def _quote(self, response: httpx.Response, body: bytes) -> str:
        """The gist of an error answer, without credentials or the values that were asked for."""
        text = body[:20_000].decode(errors="replace")
        with suppress(ValueError, RecursionError):
            text = ": ".join(_messages(msgspec.json.decode(body)))
        for secret in sorted(self._secrets(response.request), key=len, reverse=True):
            text = text.replace(secret, "…")
        text = re.sub(r"(?s)<(head|script|style)\b.*?(</\1>|$)|<[^<>]*>", " ", text)
        text = re.sub(r"\?\S+=\S*", "?…", text)
        if re.search(
            r"filter|where|token|cursor|next|after", response.request.url.query.decode(), re.I
        ):
            text = re.sub(r"'[^']*'|\"[^\"]*\"|\S*[\d@]\S*", "…", text)
        return " ".join(text.split())[:_QUOTED_CHARACTERS]

    def _secrets(self, request: httpx.Request) -> set[str]:
        values = [value for name, value in request.headers.items() if name not in _PLAIN_HEADERS]
        values += self._address.params.values()
        values += [value for name, value in request.url.params.items() if "key" in name.lower()]
        if isinstance(self._auth, OAuth2):
            values += filter(None, self._auth.secrets())
        scheme, _, credential = request.headers.get("authorization", "").partition(" ")
        if scheme == "Basic":
            with suppress(ValueError):
                values += base64.b64decode(credential).decode().split(":", 1)
        parts = {part for value in values for part in (value, *re.split(r"[ ;,=]+", value))}
        return {form for part in parts if len(part) > 3 for form in (part, escape(part))}


def _checked(headers: Mapping[str, str]) -> dict[str, str]:
    checked = {str(name): str(value).strip() for name, value in headers.items()}
    for name, value in checked.items():
        if not (name + value).isascii() or not (name + value).isprintable():
            raise SettingError(f"The header {name!r} holds characters that HTTP forbids.")
    return checked


def _messages(answer: object) -> list[str]:
    """The texts of an error in JSON. Other members may hold rows, and are left out."""
    match answer:
        case str():
            return [answer]
        case [first, *_]:
            return _messages(first)
        case dict():
            names = ("errorcode", "error", "errors", "title", "message", "detail", "value")
            members = {name.lower(): value for name, value in answer.items()}
            return [text for name in names for text in _messages(members.get(name))]
    return []
