"""SQL that users write, checked before a database sees it."""

from itertools import pairwise

from sqlglot import Dialect
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from relnb.errors import SettingError

_SQLGLOT_NAMES = {
    "postgresql": "postgres",
    "mariadb": "mysql",
    "mssql": "tsql",
    "awsathena": "athena",
}
_QUERY_STARTS = ("SELECT", "WITH", "VALUES", "TABLE", "FROM", "(")


def sqlglot_name(dialect: str) -> str:
    """sqlglot's name for a SQLAlchemy dialect; empty, for standard SQL, if it has none."""
    name = _SQLGLOT_NAMES.get(dialect, dialect)
    return name if Dialect.get(name) else ""


def checked_query(sql: str, dialect: str) -> str:
    """Refuse all but one query: a second statement could end the read-only transaction."""
    tokens = _tokens(sql, dialect)
    while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
        tokens.pop()
    is_single = all(token.token_type != TokenType.SEMICOLON for token in tokens)
    if not (tokens and is_single and tokens[0].text.upper() in _QUERY_STARTS):
        raise SettingError("A query must be one SELECT statement.")
    return sql[: tokens[-1].end + 1]


def placeholders(sql: str, dialect: str) -> list[int]:
    """The place of each `?` that stands outside strings and comments."""
    kinds = (TokenType.PLACEHOLDER, TokenType.QDCOLON)
    return [token.start for token in _tokens(sql, dialect) if token.token_type in kinds]


def split_at_placeholders(sql: str, dialect: str, parameters: int) -> list[str]:
    """The text around each `?`."""
    marks = placeholders(sql, dialect)
    if len(marks) != parameters:
        raise SettingError(f"The query has {len(marks)} ? for {parameters} parameters.")
    return [sql[start + 1 : end] for start, end in pairwise([-1, *marks, len(sql)])]


def _tokens(sql: str, dialect: str) -> list[Token]:
    try:
        return Dialect.get_or_raise(sqlglot_name(dialect)).tokenize(sql)
    except SqlglotError:
        raise SettingError("The query has a string, name or comment that is not closed.") from None
