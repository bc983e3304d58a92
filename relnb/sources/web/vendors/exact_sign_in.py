"""Exact Online's sign-in. Each refresh token works once, so every process shares one store."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx
import msgspec
from filelock import FileLock

from relnb.atomic import replacing
from relnb.private import token_folder
from relnb.sources.session import Paused, timestamp
from relnb.sources.web.auth import OAuth2, SignInError, digest

FORMAT = 1
_EARLIEST_RENEWAL = 30
"""Seconds before its expiry. Exact counts an earlier request as an error."""
_LOCK_SECONDS = 180
_SIGN_IN = "Call sign_in(redirect_uri) on this connection, once."


class _Stored(msgspec.Struct):
    format: int
    account: str
    refresh_token: str
    access_token: str
    expires_at: float


class ExactTokens(OAuth2):
    """OAuth 2 whose tokens live in a file that only its owner can read."""

    def __init__(
        self,
        origin: str,
        client_id: str,
        client_secret: str | None,
        refresh_token: str | None,
        name: str | None,
    ) -> None:
        token_url = f"{origin}/api/oauth2/token"
        super().__init__(token_url, client_id, client_secret, refresh_token=refresh_token)
        self._origin = origin
        self._name = digest(origin, client_id, refresh_token, name)

    @property
    def path(self) -> Path:
        return token_folder() / f"exact-{self._name}.json"

    def account(self) -> str:
        stored = self._load()
        return stored.account if stored else self._name

    def sign_in(self, redirect_uri: str, visit: Callable[[str], str]) -> None:
        """`visit` takes the address of Exact's login page, and returns where that led."""
        state = secrets.token_urlsafe(16)
        options = {"client_id": self.client_id, "redirect_uri": redirect_uri, "state": state}
        login = f"{self._origin}/api/oauth2/auth?{urlencode(options)}&response_type=code"
        told = dict(parse_qsl(urlsplit(visit(login).strip()).query))
        if "code" not in told or told.get("state") != state:
            raise SignInError(
                "That is not the address that this sign-in led to. Sign in again, and paste the "
                "whole address from the browser, with its code and state."
            )
        try:
            with self._locked():
                # It may be another user than before, who must not get the earlier one's pages.
                self._grant_and_save(
                    secrets.token_hex(16),
                    grant_type="authorization_code",
                    code=told["code"],
                    redirect_uri=redirect_uri,
                )
        except httpx.HTTPError:
            raise SignInError(f"{self._origin} did not answer. Sign in again.") from None

    def renew(self) -> None:
        with self._locked():
            stored, now = self._load(), self.clock.time()
            if stored:
                is_news = stored.access_token != self.access_token
                self.access_token, self.expires_at = stored.access_token, stored.expires_at
                self.refresh_token = stored.refresh_token
                if is_news and now < stored.expires_at - self.renew_early:
                    return
                if now < (earliest := stored.expires_at - _EARLIEST_RENEWAL):
                    raise Paused(
                        "Exact Online rejects the access token, and gives no new one yet. "
                        f"Read again after {timestamp(earliest + 1)}.",
                        earliest + 1,
                    )
            if not self.refresh_token:
                raise SignInError(f"There is no sign-in to Exact Online yet. {_SIGN_IN}")
            try:
                self._grant_and_save(
                    self.account(), grant_type="refresh_token", refresh_token=self.refresh_token
                )
            except SignInError as error:
                raise SignInError(f"{error} An unused one lapses in 30 days. {_SIGN_IN}") from None

    def _grant_and_save(self, account: str, **form: str) -> None:
        # The draft exists first, so that a store that cannot be written costs no token.
        with replacing(self.path, private=True) as draft:
            self.grant(**form)
            self.expires_at = min(self.expires_at, self.clock.time() + 600)
            tokens = self.refresh_token or "", self.access_token or ""
            stored = _Stored(FORMAT, account, *tokens, self.expires_at)
            draft.write_bytes(msgspec.json.encode(stored))

    def _load(self) -> _Stored | None:
        try:
            stored = msgspec.json.decode(self.path.read_bytes(), type=_Stored)
        except OSError, msgspec.DecodeError:
            return None
        return stored if stored.format == FORMAT else None

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(self.path.with_suffix(".lock"), _LOCK_SECONDS, mode=0o600):
                yield
        except OSError as error:
            raise SignInError(
                f"The sign-in cannot be kept in {self.path.parent}: "
                f"{error.strerror or 'another process holds it'}. RELNB_HOME names another folder."
            ) from None
