"""Put a driver's error into words, without a password or a row's value."""

import re
from collections.abc import Iterable
from contextlib import suppress

from relnb.errors import RelnbError

_HARMLESS_STATES = ("08", "0A", "25", "28", "3D", "3F", "40", "42", "53", "55", "57")
"""Classes of SQLSTATE whose messages are about connections, rights, names and resources."""
_MEANINGS = {
    "21": "A subquery gave more than one row",
    "22": "A value does not fit its type or operation",
    "23": "A row breaks a constraint of the table",
}
_HARMLESS_WORDS = re.compile(
    r"""no\ such\ (table|column|function|collation\ sequence|module):\ [^\n]*
    | (file\ is\ not\ a\ database | database\ disk\ image\ is\ malformed | disk\ I/O\ error)
    | database\ (table\ |schema\ )?is\ locked | unable\ to\ open\ database\ file
    | malformed\ database\ schema | attempt\ to\ write\ a\ readonly\ database
    | database\ or\ disk\ is\ full | Could\ not\ decode\ to\ UTF-8\ column\ '[^']*'
    | (NOT\ NULL|UNIQUE|CHECK|FOREIGN\ KEY)\ constraint\ failed(:\ [^\n]*)?
    | near\ "[^"\n]*":\ syntax\ error | Incorrect\ number\ of\ bindings[^\n]*
    | ^(Catalog|Binder|Parser|Permission|Out\ of\ Memory)\ Error:[^\n]*
    | ^(Conversion|Constraint|Invalid\ Input|IO)\ Error
    | server\ closed\ the\ connection\ unexpectedly | Lost\ connection\ to\ \w+\ server
    | \w+\ server\ has\ gone\ away | terminating\ connection\ due\ to\ [a-z -]+
    | references\ invalid\ table\(s\)\ or\ column\(s\)""",
    re.VERBOSE,
)
"""For drivers that give no SQLSTATE."""


def describe_failure(error: BaseException, secrets: Iterable[str] = ()) -> str:
    """Say why a statement failed. Only wording known to quote no row is passed on."""
    if isinstance(error, RelnbError):
        return str(error)
    error = _original(error)
    state, message = _state(error), _message(error)
    if state.startswith(_HARMLESS_STATES):
        return _sentence(message.splitlines()[0], secrets)
    if harmless := _HARMLESS_WORDS.search(message):
        return _sentence(harmless[0], secrets)
    code = f"SQLSTATE {state}" if state else getattr(error, "sqlite_errorname", None)
    meaning = _MEANINGS.get(state[:2], "The database refused the statement")
    return (
        f"{meaning} ({code or type(error).__name__}). "
        "The database's own message is left out, since it may quote a row."
    )


def describe_refusal(error: BaseException, secrets: Iterable[str] = ()) -> str:
    """Say why connecting failed. No row has been seen yet, so the driver's words are safe."""
    return _sentence(_message(_original(error)).splitlines()[0], secrets)


def _original(error: BaseException) -> BaseException:
    """SQLAlchemy's wrapper adds the statement and its parameters."""
    return getattr(error, "orig", None) or error


def _state(error: BaseException) -> str:
    with suppress(AttributeError):
        return str(error.getSqlState() or "")  # type: ignore[attr-defined]
    return str(getattr(error, "sqlstate", None) or getattr(error, "pgcode", None) or "")


def _message(error: BaseException) -> str:
    has_number = len(error.args) == 2 and isinstance(error.args[0], int)
    text = str(error.args[1] if has_number else error)
    text = re.sub(r"^[A-Z_]+: \[libpq\] [^:]*: (ERROR: +|FATAL: +)?", "", text)
    return text.strip() or type(error).__name__


def _sentence(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
    text = " ".join(text.split()).rstrip(".")
    return text if text.endswith("?") else f"{text}."
