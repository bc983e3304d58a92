"""Signing in, and telling one account from another without keeping its credentials."""

import functools
import hashlib
import math
import ssl
import threading
import time
import uuid
from collections.abc import Generator
from contextlib import closing
from typing import Any

import httpx

from relnb.errors import SettingError, SourceError
from relnb.sources.session import Clock

Auth = httpx.Auth | tuple[str, str] | str
"""Any `httpx.Auth`, a user name with a password, or a bearer token."""

_OAUTH_ERRORS = {
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "invalid_scope",
    "unauthorized_client",
    "unsupported_grant_type",
}


class SignInError(SourceError):
    """No access token could be had, so no table can be read."""


class Bearer(httpx.Auth):
    """A fixed bearer token."""

    def __init__(self, token: str) -> None:
        self._token = token.strip().removeprefix("Bearer ")

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response]:
        request.headers["Authorization"] = f"Bearer {self._token}"
        yield request


class OAuth2(httpx.Auth):
    """OAuth 2 with client credentials or, where one is given, a refresh token.

    A token is renewed shortly before it expires, and once when the platform rejects it.
    A refresh token that the platform replaces is kept in `refresh_token`, in memory only.
    """

    clock: Clock = time
    renew_early = 20.0
    """Seconds before its expiry at which an access token is replaced."""

    def __init__(
        self,
        token_url: str,
        client_id: str,
        client_secret: str | None = None,
        *,
        refresh_token: str | None = None,
        scope: str | None = None,
    ) -> None:
        self.token_url = token_url
        self.client_id = client_id
        self.client_secret = client_secret
        self.refresh_token = refresh_token
        self.scope = scope
        self.access_token: str | None = None
        self.expires_at = math.inf
        # One client serves many users; only the refresh token says which one this is.
        self._account = digest(token_url, client_id, scope, refresh_token or client_secret)
        self._lock = threading.Lock()
        self._basic = False

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response]:
        token = self._valid_token()
        request.headers["Authorization"] = f"Bearer {token}"
        if (yield request).status_code == httpx.codes.UNAUTHORIZED:
            request.headers["Authorization"] = f"Bearer {self._valid_token(rejected=token)}"
            yield request

    def account(self) -> str:
        """What stays the same while the tokens change."""
        return self._account

    def renew(self) -> None:
        """Get a new access token."""
        if self.refresh_token:
            self.grant(grant_type="refresh_token", refresh_token=self.refresh_token)
        else:
            self.grant(grant_type="client_credentials", scope=self.scope)

    def grant(self, **form: str | None) -> dict[str, Any]:
        """Ask the token endpoint, take the tokens it gives, and return its whole answer."""
        response = self._post(form)
        if response.status_code in (400, 401) and _oauth_error(response) == "invalid_client":
            # RFC 6749 lets a server take the client's secret in the form or as basic sign-in.
            self._basic = not self._basic
            response = self._post(form)
        answer = _json_object(response)
        if not response.is_success or not isinstance(answer.get("access_token"), str):
            raise SignInError(
                f"Signing in at {response.url.host} gave no access token "
                f"({response.status_code} {_oauth_error(response) or response.reason_phrase}). "
                "Check the client id, its secret and any refresh token."
            )
        self.access_token = answer["access_token"]
        self.refresh_token = answer.get("refresh_token") or self.refresh_token
        lifetime = str(answer.get("expires_in")).partition(".")[0]
        self.expires_at = self.clock.time() + (int(lifetime) if lifetime.isdecimal() else math.inf)
        return answer

    def secrets(self) -> list[str | None]:
        """What must be removed from any text that is shown."""
        return [self.client_secret, self.refresh_token, self.access_token]

    def _valid_token(self, rejected: str | None = None) -> str | None:
        with self._lock:
            expiring = self.clock.time() >= self.expires_at - self.renew_early
            if expiring or self.access_token in (None, rejected):
                self.renew()
            return self.access_token

    def _post(self, form: dict[str, str | None]) -> httpx.Response:
        basic = (self.client_id, self.client_secret or "") if self._basic else None
        client = {} if basic else {"client_id": self.client_id, "client_secret": self.client_secret}
        fields = {name: value for name, value in {**form, **client}.items() if value}
        headers = {"Accept": "application/json"}
        response = httpx.post(
            self.token_url,
            data=fields,
            auth=basic,
            headers=headers,
            timeout=60,
            verify=certificates(),
        )
        if response.is_server_error or response.status_code == httpx.codes.TOO_MANY_REQUESTS:
            raise httpx.NetworkError("The token endpoint is unavailable.")  # tried again
        return response


@functools.cache
def certificates() -> ssl.SSLContext:
    """httpx's usual ones, loaded once."""
    return httpx.create_ssl_context()


def as_httpx_auth(auth: Auth | None) -> httpx.Auth | None:
    match auth:
        case None | httpx.Auth():
            return auth
        case str():
            return Bearer(auth)
        case (str(user), str(password)):
            return httpx.BasicAuth(user, password)
    raise SettingError(
        "auth takes a bearer token, (user, password), relnb.OAuth2 or an httpx.Auth."
    )


def account_of(auth: httpx.Auth | None, url: httpx.URL) -> str:
    """What stays the same for this account, and differs for any other."""
    if auth is None or isinstance(auth, OAuth2):
        return auth.account() if auth else ""
    unsigned = httpx.Request("GET", url)
    with closing(auth.sync_auth_flow(httpx.Request("GET", url))) as flow:
        signed = next(flow)
    if (signed.url, signed.headers) == (unsigned.url, unsigned.headers):
        return uuid.uuid4().hex  # It waits for a challenge. Unknown accounts share nothing.
    return digest(str(signed.url), signed.headers.raw, signed.read())


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _json_object(response: httpx.Response) -> dict[str, Any]:
    try:
        answer = response.json()
    except ValueError:
        return {}
    return answer if isinstance(answer, dict) else {}


def _oauth_error(response: httpx.Response) -> str | None:
    """Only the standard codes are repeated, since free text can echo a secret."""
    code = str(_json_object(response).get("error"))
    return code if code in _OAUTH_ERRORS else None
