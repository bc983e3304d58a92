"""Read primary and foreign keys from CREATE TABLE and ALTER TABLE statements of any dialect.

A full SQL parser needs to be told the dialect, and passes over the statements that it does not
know, which in real dumps are often the keys. The few clauses that matter here are spelled alike
everywhere, so they are picked from the tokens.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from relnb.errors import SchemaError
from relnb.model.declarations import Columns, Relation, Schema, Target
from relnb.schema.foreign import Collected, between

_COMMENT = r"--[^\n]*|/\*.*?\*/|^[ \t]*[\\#][^\n]*"
_COPIED_ROWS = r"^COPY\s[^;]*FROM stdin;.*?^\\\."
_ROUTINE_BODY = r"(?P<tag>\$\w*\$).*?(?P=tag)"
_QUOTED = r'"(?:[^"]|"")*+"|`(?:[^`]|``)*+`|\[[^\]\'\n]+\]'
_STRINGS = {
    "standard": r"\b[eE]'(?:[^'\\]|\\.|'')*+'|'(?:[^']|'')*+'",
    "mysql": r"'(?:[^'\\]|\\.)*+'",
}
_MYSQL = re.compile(r"/\*!\d{5}|\)\s*ENGINE\s*=", re.I)
_CONSTRAINT_STARTS = ("CONSTRAINT", "PRIMARY", "FOREIGN", "UNIQUE")
_UNTESTED = {"UNIQUE": "a unique constraint", "FULL": "MATCH FULL on partly filled values"}
_TABLE_MODIFIERS = (
    *("OR", "REPLACE", "GLOBAL", "LOCAL", "TEMP", "TEMPORARY", "UNLOGGED", "TRANSIENT"),
    *("EXTERNAL", "FOREIGN", "HYBRID", "ICEBERG", "DYNAMIC", "SET", "MULTISET"),
)


@dataclass(frozen=True)
class _Token:
    """A word, a quoted name or text, a sign, or all that stands between two brackets."""

    keyword: str
    name: str = field(default="", compare=False)
    inside: tuple[_Token, ...] = ()


_Tokens = tuple[_Token, ...]
_TABLE, _KEY = _Token("TABLE"), _Token("KEY")


def read_ddl(sql: str) -> Schema:
    script = _Script()
    statements = list(_table_statements(_tokens(sql)))
    if not statements:
        raise SchemaError("SQL DDL was expected, but it has no CREATE TABLE or ALTER TABLE.")
    for verb, tokens in statements:
        table, rest = _table_name(_without(tokens, "IF", "NOT", "EXISTS", "ONLY"))
        if verb == "DROP":
            script.drop_table(table)
        elif verb == "ALTER":
            script.alter(script.known(table), rest)
        elif rest:
            script.define(script.known(table, created=True), rest[0].inside)
    return script.schema()


class _Script:
    """The keys that stand after the statements so far, by table and constraint name."""

    def __init__(self) -> None:
        self.found = Collected()
        self.tables: dict[str, str] = {}
        self.created: set[str] = set()
        self.keys: dict[str, dict[object, Columns | Relation]] = {}

    def known(self, table: str, *, created: bool = False) -> str:
        """One spelling for each table, since SQL names ignore letter case."""
        name = self.tables.setdefault(table.casefold(), table)
        if created:
            self.created.add(name)
        return name

    def drop_table(self, table: str) -> None:
        self.keys.pop(self.known(table), None)

    def define(self, table: str, body: _Tokens) -> None:
        for clause in _split(body, ","):
            self._add(table, clause)

    def alter(self, table: str, actions: _Tokens) -> None:
        for action in _split(_without(actions, "WITH", "CHECK", "NOCHECK"), ","):
            verb, rest = action[0].keyword, action[1:]
            if verb in ("DROP", "RENAME"):
                self._remove(table, verb, rest)
            elif verb in ("ADD", "MODIFY") and rest and rest[0].inside:
                self.define(table, rest[0].inside)
            elif verb in ("ADD", "MODIFY"):
                self._add(table, _without(rest, "COLUMN", "IF", "NOT", "EXISTS"))
            else:
                self._add(table, action)

    def schema(self) -> Schema:
        stated = [(table, key) for table, keys in self.keys.items() for key in keys.values()]
        for table, key in stated:
            if isinstance(key, tuple):
                self.found.add_key(self._full_name(table, table), key)
        self.found.relations = [self._resolved(k) for _, k in stated if isinstance(k, Relation)]
        return self.found.schema()

    def _add(self, table: str, clause: _Tokens) -> None:
        """A column with its constraints, or constraints of the table; SQLite needs no commas."""
        keys = self.keys.setdefault(table, {})
        of_table = bool(clause) and clause[0].keyword in _CONSTRAINT_STARTS
        columns = () if of_table else _names(clause[:1])
        label = None
        for at in range(0 if of_table else 1, len(clause)):
            word, rest = clause[at].keyword, clause[at + 1 :]
            if word in ("PRIMARY", "FOREIGN", "UNIQUE"):
                listed = next((token.inside for token in rest if token.inside), ())
                follows_key = len(rest) > 1 and rest[0].keyword == "KEY" and rest[1].inside
                columns = _names(listed) if of_table or follows_key else columns
            if word == "CONSTRAINT" and rest:
                label = rest[0].name.casefold()
            elif word == "PRIMARY" and rest[:1] == (_KEY,) and columns:
                keys[label or "primary"], label = columns, None
            elif word == "REFERENCES":
                ref_table, after = _table_name(rest)
                target = Target(ref_table, _names(after[0].inside) if after else ())
                relation = between(Target(table, columns), target)
                keys[label or relation.id], label = relation, None
            elif word in _UNTESTED:
                self.found.leave_out(_UNTESTED[word], Target(table, columns))

    def _remove(self, table: str, verb: str, what: _Tokens) -> None:
        """Dumps begin by dropping what may exist; migrations drop what they declared before."""
        name = _without(what, "CONSTRAINT", "FOREIGN", "KEY", "IF", "EXISTS")
        keys = self.keys.get(table, {})
        if verb == "DROP" and name and name[0].name.casefold() in keys:
            del keys[name[0].name.casefold()]
        elif keys:
            self.found.leave_out(f"the effect of ALTER TABLE {verb}", table)

    def _full_name(self, name: str, seen_from: str) -> str:
        """`orders` may be the `sales.orders` that the script creates."""
        sibling = f"{seen_from.rpartition('.')[0]}.{name}"
        known = self.tables.get(name.casefold())
        if known and (known in self.created or "." in name):
            return known
        ending = f".{name.casefold()}"
        qualified = [table for table in self.created if table.casefold().endswith(ending)]
        if len(qualified) == 1:
            return qualified[0]
        return self.tables.get(sibling.casefold()) or self.known(name)

    def _resolved(self, relation: Relation) -> Relation:
        ref_table = self._full_name(relation.ref_table, relation.table)
        ref_columns = relation.ref_columns or self.found.key_of(ref_table)
        own = Target(self._full_name(relation.table, relation.table), relation.columns)
        if not ref_columns:
            raise SchemaError(
                f"{own} refers to the primary key of {ref_table}, which this file does not "
                f"declare. Name the columns, as in REFERENCES {ref_table} (id)."
            )
        if len(ref_columns) != len(own.columns):
            raise SchemaError(f"{own} and {Target(ref_table, ref_columns)} differ in length.")
        return between(own, Target(ref_table, ref_columns))


def _tokens(sql: str) -> _Tokens:
    string = _STRINGS["mysql" if _MYSQL.search(sql) else "standard"]
    pattern = (
        f"{_COMMENT}|{_COPIED_ROWS}|{_ROUTINE_BODY}"
        rf"|(?P<quoted>{_QUOTED}|{string})|(?P<end>;|^GO[ \t\r]*$)|(?P<word>\w[\w$#]*)"
        r"|(?P<sign>[(),.])|(?P<unclosed>['\"`]|/\*)"
    )
    levels: list[list[_Token]] = [[]]
    opened: list[int] = []
    for found in re.finditer(pattern, sql, re.S | re.M):
        text = found[0]
        if found["unclosed"] or (text == ")" and not opened):
            raise _unbalanced(sql, found.start())
        if text == "(":
            levels.append([])
            opened.append(found.start())
        elif text == ")":
            opened.pop()
            inside = tuple(levels.pop())
            levels[-1].append(_Token("()", inside=inside))
        elif found["quoted"]:
            levels[-1].append(_Token("", text[1:-1].replace(text[-1] * 2, text[-1])))
        elif found["end"]:
            levels[-1].append(_Token(";"))
        elif found["word"] or found["sign"]:
            levels[-1].append(_Token(text.upper(), found["word"] or ""))
    if opened:
        raise _unbalanced(sql, opened[0])
    return tuple(levels[0])


def _unbalanced(sql: str, position: int) -> SchemaError:
    line = sql.count("\n", 0, position) + 1
    return SchemaError(f"A quote, comment or bracket in line {line} of the SQL has no partner.")


def _table_statements(tokens: _Tokens) -> Iterator[tuple[str, _Tokens]]:
    """Each verb with what follows its TABLE. SQL Server's scripts need no semicolons."""
    for statement in _split(tokens, ";"):
        starts = [
            at
            for at, token in enumerate(statement)
            if token.keyword in ("CREATE", "ALTER", "DROP")
            and _without(statement[at + 1 : at + 8], *_TABLE_MODIFIERS)[:1] == (_TABLE,)
        ]
        if not starts and _declares_key(statement):
            raise SchemaError("A key stands in a statement that is no CREATE TABLE or ALTER TABLE.")
        for start, end in pairwise([*starts, len(statement)]):
            body = _without(statement[start + 1 : end], *_TABLE_MODIFIERS)[1:]
            yield statement[start].keyword, body


def _declares_key(tokens: _Tokens) -> bool:
    return any(
        (token.keyword in ("PRIMARY", "FOREIGN") and after == _KEY) or _declares_key(after.inside)
        for token, after in pairwise(tokens)
    )


def _table_name(tokens: _Tokens) -> tuple[str, _Tokens]:
    """The schema and name at the start of the tokens, and the rest of them."""
    end = 1
    while end + 1 < len(tokens) and tokens[end].keyword == ".":
        end += 1 if tokens[end + 1].keyword == "." else 2
    parts = [token.name for token in tokens[:end] if token.name]
    if not parts:
        raise SchemaError("A table name is missing after TABLE or REFERENCES.")
    return ".".join(parts[-2:]), tokens[end:]


def _names(tokens: _Tokens) -> Columns:
    """The names in `a ASC, b(10)`."""
    return tuple(item[0].name for item in _split(tokens, ","))


def _split(tokens: _Tokens, separator: str) -> Iterator[_Tokens]:
    runs = groupby(tokens, lambda token: token.keyword == separator)
    return (tuple(run) for separates, run in runs if not separates)


def _without(tokens: _Tokens, *leading: str) -> _Tokens:
    start = next((at for at, t in enumerate(tokens) if t.keyword not in leading), len(tokens))
    return tokens[start:]
