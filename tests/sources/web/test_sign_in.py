"""Each way of signing in, and where credentials may go."""

import httpx
import pytest

import relnb
from relnb.demo.loopback import Loopback, Response
from relnb.sources.web import OAuth2, OData
from tests.sources.web.support import TokenServer, outcome, read, reason

CONFIRMED = ("confirmed", 125, 0)


def guard(platform, accepts):
    platform.interfere = lambda asked: None if accepts(asked) else Response(b"", 401)


class Signature(httpx.Auth):
    def auth_flow(self, request):
        request.headers["Authorization"] = "Signed"
        yield request


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"headers": {"Authorization": "Key abc\n"}}, "Key abc"),
        ({"auth": "abc"}, "Bearer abc"),
        ({"auth": ("a", "b")}, "Basic YTpi"),
        ({"auth": Signature()}, "Signed"),
    ],
)
def test_each_call_is_signed(start, clock, arguments, expected):
    platform = start()
    guard(platform, lambda asked: asked.headers.get("authorization") == expected)
    assert outcome(read(OData(platform.url, **arguments), clock=clock)) == CONFIRMED


def test_a_key_in_the_query_goes_once_with_each_call(start, clock):
    platform = start()
    guard(platform, lambda asked: asked.target.count("key=a%20b") == 1)
    assert outcome(read(platform.url + "?key=a+b", clock=clock)) == CONFIRMED


def test_a_missing_sign_in_says_what_the_platform_answered(start):
    platform = start()
    guard(platform, lambda asked: False)
    with pytest.raises(relnb.SourceError, match="401 Unauthorized"):
        relnb.Analysis(platform.url)


@pytest.mark.parametrize(
    ("refresh", "grant"), [(None, "client_credentials"), ("refresh-0", "refresh_token")]
)
def test_oauth_tokens_are_renewed_before_they_expire(start, running, clock, refresh, grant):
    platform, tokens = start(limits={"minute": 8}), running(TokenServer(clock))
    guard(platform, tokens.accepts)
    auth = OAuth2(tokens.origin, "app", "client-secret", refresh_token=refresh)
    assert outcome(read(OData(platform.url, auth=auth), clock=clock)) == CONFIRMED
    assert tokens.grants == [grant, grant]
    assert {call.status for call in platform.ledger} == {200}


def test_a_revoked_token_is_replaced_and_the_repeated_call_counts(start, running, clock):
    platform, tokens = start(), running(TokenServer(clock))
    guard(platform, lambda asked: len(platform.ledger) != 9 and tokens.accepts(asked))
    auth = OAuth2(tokens.origin, "app", "client-secret")
    analysis = read(OData(platform.url, auth=auth), clock=clock)
    assert (outcome(analysis), analysis.report.calls, len(tokens.grants)) == (CONFIRMED, 21, 2)


def test_a_refused_sign_in_does_not_repeat_the_secret(start, running, clock):
    auth = OAuth2(running(TokenServer(clock)).origin, "app", "wrong-secret")
    with pytest.raises(relnb.SourceError, match="invalid_client") as error:
        relnb.Analysis(OData(start().url, auth=auth))
    assert "wrong-secret" not in str(error.value)


@pytest.mark.parametrize("way", ["redirect", "next link"])
def test_no_call_goes_to_another_origin(start, running, clock, way):
    platform, strangers = start(), []
    other = running(Loopback(lambda asked: strangers.append(asked) or Response({"value": []})))
    answers = {
        "redirect": Response(b"", 302, {"Location": f"{other.origin}/more"}),
        "next link": Response({"value": [{"id": 1}], "@odata.nextLink": f"{other.origin}/more"}),
    }
    platform.interfere = lambda asked: answers[way] if asked.path.endswith("lines") else None
    analysis = read(OData(platform.url, {"X-Api-Key": "key"}), clock=clock)
    assert (outcome(analysis)[0], strangers) == ("not_testable", [])


def test_a_redirect_within_the_origin_is_followed(start, clock):
    platform = start()
    moved = Response(b"", 307, {"Location": "/odata/$metadata?moved=1"})
    platform.interfere = lambda asked: moved if not platform.ledger else None
    assert outcome(read(platform.url, clock=clock)) == CONFIRMED


def test_an_error_that_echoes_credentials_is_quoted_without_them(start, clock):
    platform = start()
    platform.interfere = lambda asked: (
        Response(
            {
                "message": f"No licence. {asked.options['key']} {asked.headers['x-id']} pass-word "
                f"{asked.headers['authorization']}",
                "row": "row-value",
            },
            403,
        )
        if "lines" in asked.path
        else None
    )
    connection = OData(
        platform.url, {"X-Id": "id-word"}, ("me", "pass-word"), params={"key": "key-word"}
    )
    text = reason(read(connection, clock=clock))
    assert "No licence" in text
    assert not any(secret in text + repr(connection) for secret in ("-word", "bWU6", "row-value"))


def test_the_schema_file_takes_secrets_from_the_environment_only(start, clock, monkeypatch):
    platform = start()
    guard(platform, lambda asked: asked.headers.get("authorization") == "Bearer abc")
    schema = {"connection": {"auth": {"token": "${BOOKS_TOKEN}"}}}
    with pytest.raises(relnb.SchemaError, match="BOOKS_TOKEN is not set"):
        read(platform.url, schema)
    monkeypatch.setenv("BOOKS_TOKEN", "abc")
    assert outcome(read(platform.url, schema, clock=clock)) == CONFIRMED
    with pytest.raises(relnb.SchemaError, match="environment variable"):
        read(platform.url, {"connection": {"headers": {"Authorization": "Bearer abc"}}})
