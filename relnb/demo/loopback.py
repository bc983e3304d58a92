"""A small HTTP server on this machine, which answers every call with one function."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl, unquote, urlsplit

import msgspec


@dataclass(frozen=True)
class Asked:
    """A request. The names of its headers are in lower case."""

    path: str
    options: dict[str, str]
    headers: dict[str, str]
    target: str
    """The path and query as they were sent."""
    body: bytes = b""


@dataclass(frozen=True)
class Response:
    """A body that is not bytes or a stream of bytes is sent as JSON."""

    body: object = b""
    status: int = 200
    headers: Mapping[str, object] = field(default_factory=dict)


class Loopback:
    """Serves on a free port of 127.0.0.1 until it is closed."""

    def __init__(self, answer: Callable[[Asked], Response]) -> None:
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.answer = answer
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class _Server(ThreadingHTTPServer):
    answer: Callable[[Asked], Response]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = 2**16
    server: _Server

    def handle(self) -> None:
        with suppress(ConnectionError):  # A client may hang up at any moment.
            super().handle()

    def finish(self) -> None:
        with suppress(ConnectionError):
            super().finish()

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        asked = Asked(unquote(url.path), dict(parse_qsl(url.query)), headers, self.path, body)
        self._send(self.server.answer(asked))

    do_POST = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        return

    def _send(self, response: Response) -> None:
        body, headers = response.body, {"Content-Type": "application/json", **response.headers}
        if isinstance(body, Iterator):
            chunks, headers["Connection"] = body, "close"
        else:
            content = body if isinstance(body, bytes) else msgspec.json.encode(body)
            chunks, headers["Content-Length"] = iter([content]), len(content)
        self.send_response_only(response.status)
        for name, value in {"Date": self.date_time_string(), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(chunk)
            self.wfile.flush()
