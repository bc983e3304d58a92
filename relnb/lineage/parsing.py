"""Split a script into statements and parse each alone, so that one fault does not sink the rest."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import accumulate, groupby
from typing import NamedTuple

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError, TokenError
from sqlglot.tokenizer_core import Token, TokenType

from relnb.errors import LineageError, suggestion
from relnb.lineage.text import Problem, Script, Statement

MAX_STATEMENT_CHARACTERS = 1_000_000
MAX_DEPTH = 100
_MAX_RESTARTS = 10
_WINDOW = 500
_SPARE_NODES = 20_000
_DIALECT_NAMES = {
    "ansi": "",
    "mariadb": "mysql",
    "mssql": "tsql",
    "postgresql": "postgres",
    "sqlserver": "tsql",
}
_DEPTH = {
    TokenType.L_PAREN: 1,
    TokenType.L_BRACKET: 1,
    TokenType.R_PAREN: -1,
    TokenType.R_BRACKET: -1,
}
_VERBS = {
    TokenType.ALTER,
    TokenType.CREATE,
    TokenType.DECLARE,
    TokenType.DELETE,
    TokenType.DROP,
    TokenType.INSERT,
    TokenType.MERGE,
    TokenType.SELECT,
    TokenType.TRUNCATE,
    TokenType.UPDATE,
    TokenType.WITH,
}
_BATCH_END = re.compile(r"^([ \t]*)GO(?=[ \t]*\r?$)", re.IGNORECASE | re.MULTILINE)
_NAME = r"""(?:"[^"]*"|`[^`]*`|[\w$.#])+"""
_TOO_LONG = f"the statement is longer than {MAX_STATEMENT_CHARACTERS:,} characters"
_TOO_DEEP = "the statement is nested too deeply for the parser"

_is_parsing = ContextVar("is_parsing", default=False)
# sqlglot's warnings quote the SQL, literals and all.
logging.getLogger("sqlglot").addFilter(lambda _: not _is_parsing.get())


class Parsed(NamedTuple):
    statement: Statement
    tree: exp.Expr


class Refusal(Problem):
    """A statement past a limit."""


def dialect_name(dialect: str | None) -> str:
    """sqlglot's name for a dialect; empty for its general one."""
    name = str(dialect or "").strip().lower()
    name = _DIALECT_NAMES.get(name, name)
    if Dialect.get(name) is None:
        known = [*_DIALECT_NAMES, *Dialect.classes]
        raise LineageError(f"There is no SQL dialect {dialect!r}.{suggestion(name, known)}")
    return name


class Parser:
    def __init__(self, dialect: str) -> None:
        self._name = dialect
        self._is_tsql = dialect in ("tsql", "fabric")
        self._dialect = Dialect.get_or_raise(dialect)
        self._parser = self._dialect.parser()

    def statements(self, script: Script) -> Iterator[Parsed | Problem]:
        text = script.text
        if self._is_tsql:
            text = _BATCH_END.sub(r"\1; ", text)
        # Cutting a huge statement into tokens takes long, only to refuse it.
        if len(text) > MAX_STATEMENT_CHARACTERS and ";" not in text.rstrip().removesuffix(";"):
            yield Refusal(script.place(0), _TOO_LONG)
            return
        shift = 0
        for _ in range(_MAX_RESTARTS):
            tokenizer, rest = self._dialect.tokenizer(), text[shift:]
            try:
                yield from self._split(tokenizer.tokenize(rest), rest, script, shift)
            except TokenError:
                # An open quote runs to the end. Go on after the statement in which it opens.
                tokens = tokenizer.tokens
                while tokens and tokens[-1].token_type != TokenType.SEMICOLON:
                    tokens.pop()
                yield from self._split(tokens, rest, script, shift)
                broken = len(text) - len(rest[tokens[-1].end + 1 if tokens else 0 :].lstrip())
                yield Problem(script.place(broken), "a quote or a comment is not closed")
                if shift := text.find(";", broken) + 1:
                    continue
            return
        yield Problem(script.place(shift), "after so many open quotes, the rest is not read")

    def _split(
        self, tokens: list[Token], text: str, script: Script, shift: int
    ) -> Iterator[Parsed | Problem]:
        for is_end, run in groupby(tokens, lambda token: token.token_type == TokenType.SEMICOLON):
            waiting = [] if is_end else list(run)
            if waiting and (limit := _limit_passed(waiting)):
                yield Refusal(script.place(shift + waiting[0].start), limit)
                continue
            while waiting:
                if waiting[0].token_type == TokenType.BEGIN and _starts_statement(waiting, 1):
                    del waiting[0]
                statement = Statement(script, shift + waiting[0].start, shift)
                # Trying the start alone keeps a long run without semicolons linear in time.
                window = waiting[:_WINDOW] if self._is_tsql else waiting
                parsed, taken = self._parse_first(window, text, statement)
                if taken == len(window) < len(waiting):
                    parsed, taken = self._parse_first(waiting, text, statement)
                yield from parsed
                del waiting[:taken]

    def _parse_first(
        self, tokens: list[Token], text: str, statement: Statement
    ) -> tuple[list[Parsed | Problem], int]:
        """Parse tokens, and say how many that took: T-SQL needs no semicolon between statements."""
        try:
            return [*self._parse(tokens, text, statement)], len(tokens)
        except ParseError as error:
            if str(error).startswith(("Maximum recursion", "Maximum number")):
                return [Refusal(statement.place(), _TOO_DEEP)], len(tokens)
            fault = _token_at(error, tokens)
        except RecursionError:
            return [Refusal(statement.place(), _TOO_DEEP)], len(tokens)
        except Exception:  # On malformed input the parser also fails in other ways, quoting it.
            fault = 0
        if self._is_tsql:
            for end in (fault, fault - 1):
                if end > 0 and _starts_statement(tokens, end):
                    parsed, taken = self._parse_first(tokens[:end], text, statement)
                    if isinstance(parsed[0], Parsed):
                        return parsed, taken
        at = statement.place(tokens[fault].start)
        advice = f" as {self._name}" if self._name else "; name its dialect if it has one"
        message = f"the statement cannot be parsed at line {at.line}, column {at.column}{advice}"
        return [Problem(statement.place(), message)], len(tokens)

    def _parse(self, tokens: list[Token], text: str, statement: Statement) -> Iterator[Parsed]:
        # The parser backtracks, for some nestings exponentially. Its node count bounds that.
        self._parser.max_nodes = _SPARE_NODES + 20 * len(tokens)
        with _unlogged():
            trees = self._parser.parse(tokens, text)
            if isinstance(trees[0], exp.Command | exp.Execute) and (plain := _reworded(trees[0])):
                trees = self._dialect.parse(plain)
                statement = Statement(statement.script, statement.start, shift=None)
        yield from (Parsed(statement, tree) for tree in trees if tree)


@contextmanager
def _unlogged() -> Iterator[None]:
    token = _is_parsing.set(True)
    try:
        yield
    finally:
        _is_parsing.reset(token)


def _starts_statement(tokens: list[Token], position: int) -> bool:
    return position < len(tokens) and tokens[position].token_type in _VERBS


def _limit_passed(tokens: list[Token]) -> str | None:
    if tokens[-1].end - tokens[0].start >= MAX_STATEMENT_CHARACTERS:
        return _TOO_LONG
    if max(accumulate(_DEPTH.get(token.token_type, 0) for token in tokens)) > MAX_DEPTH:
        return f"the statement is nested more than {MAX_DEPTH} brackets deep"
    return None


def _token_at(error: ParseError, tokens: list[Token]) -> int:
    places = [(detail["line"], detail["col"]) for detail in error.errors]
    return next((i for i, token in enumerate(tokens) if (token.line, token.col) in places), 0)


def _reworded(command: exp.Command | exp.Execute) -> str | None:
    """The standard form of statements that the parser leaves as text."""
    if isinstance(command, exp.Execute):
        return _reworded_sp_rename(command)
    verb, rest = command.name.upper(), command.text("expression").strip()
    if verb == "REPLACE":
        return f"INSERT {rest}"
    if verb in ("RENAME", "EXCHANGE"):
        action = "RENAME TO" if verb == "RENAME" else "SWAP WITH"
        pairs = re.findall(rf"({_NAME})\s+(?:TO|AND)\s+({_NAME})", rest, re.IGNORECASE)
        return ";".join(f"ALTER TABLE {old} {action} {new}" for old, new in pairs)
    if verb == "ALTER" and (view := re.match(r"MATERIALIZED\s+VIEW", rest, re.IGNORECASE)):
        return f"ALTER TABLE {rest[view.end() :]}"
    return None


def _reworded_sp_rename(call: exp.Execute) -> str | None:
    if call.this.name.lower() != "sp_rename":
        return None
    if not all(isinstance(part, exp.Literal | exp.National) for part in call.expressions):
        return None
    match [part.name for part in call.expressions]:
        case [old, new, kind] if kind.upper() == "COLUMN":
            table, _, column = old.rpartition(".")
            return f"ALTER TABLE {table} RENAME COLUMN {column} TO {new}"
        case [old, new]:
            return f"ALTER TABLE {old} RENAME TO {new}"
    return None
