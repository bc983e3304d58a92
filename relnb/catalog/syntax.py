"""Parse the SQL of formulas, filters and query tables, and find what it names."""

from collections.abc import Mapping
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

lazy import sqlglot
lazy from sqlglot import Dialect, exp

from relnb.errors import SchemaError
from relnb.model.declarations import Columns, spelled


@lru_cache(maxsize=1024)
def expression(sql: str) -> exp.Expr:
    trees = _statements(sql, "duckdb")
    if len(trees) != 1 or isinstance(trees[0], exp.Alias):
        raise SchemaError(f"{sql!r} is not one valid SQL expression.")
    if trees[0].find(exp.Query, exp.Table, exp.Star, exp.Window, exp.Command, exp.Lambda):
        raise SchemaError(
            f"{sql!r} may only use the columns of one row: no subquery, table or window. "
            "For those, define a table with a query."
        )
    return trees[0]


def mentions(sql: str) -> Columns:
    """The columns that an expression names."""
    return tuple(dict.fromkeys(map(dotted, expression(sql).find_all(exp.Column))))


def variables_in(sql: str) -> Columns:
    marks = expression(sql).find_all(exp.Placeholder, bfs=False)
    return tuple(dict.fromkeys(mark.name for mark in marks))


def dotted(node: exp.Column | exp.Table) -> str:
    return ".".join(part.name for part in node.parts)


def formula_order(formulas: Mapping[str, str]) -> list[str]:
    """Each formula after those that it uses. Its own name in it is the source's column."""
    for sql in formulas.values():
        if variables_in(sql):
            raise SchemaError(f"{sql!r} has a variable, which only a security filter can have.")
    uses = {
        name: {used for column in mentions(sql) if (used := spelled(column, formulas))} - {name}
        for name, sql in formulas.items()
    }
    return in_order(uses, "the formulas")


def in_order(needs: Mapping[str, set[str]], what: str) -> list[str]:
    try:
        return list(TopologicalSorter({n: sorted(needs[n]) for n in needs}).static_order())
    except CycleError as error:
        circle = " uses ".join(map(repr, reversed(error.args[1])))
        raise SchemaError(f"{what} are circular: {circle}.") from None


@lru_cache(maxsize=256)
def tables_in(sql: str, dialect: str = "duckdb") -> Columns:
    """The tables that a query reads; none where it cannot be parsed."""
    names = []
    for tree in _statements(sql, dialect):
        for table in tree.find_all(exp.Table):
            if isinstance(table.this, exp.Identifier) and not _is_common_table(table):
                names.append(dotted(table))
    return tuple(dict.fromkeys(names))


def check_local_query(sql: str) -> None:
    """Refuse all but one SELECT over named tables: Polars' table functions would read files."""
    trees = _statements(sql, "duckdb")
    if len(trees) != 1 or not isinstance(trees[0], exp.Query) or trees[0].find(exp.Into, exp.DML):
        raise SchemaError("the query must be one valid SELECT statement.")
    tokens = Dialect.get_or_raise("duckdb").tokenize(sql)
    calls = (t.text for t, after in pairwise(tokens) if after.text == "(")
    tables = list(trees[0].find_all(exp.Table))
    # Polars parses the text anew, and might see code where sqlglot saw a comment or a string.
    if "read_" in sql.lower() and (any(t.comments for t in tokens) or "\\" in sql or "$" in sql):
        tables.append(exp.Table())
    if any(name.lower().startswith("read_") for name in calls) or not all(
        isinstance(table.this, exp.Identifier) for table in tables
    ):
        raise SchemaError("the query may only read tables by name. Give a file as a 'file' source.")
    if trees[0].find(exp.Placeholder):
        raise SchemaError("a query over defined tables takes no variable. Use a security filter.")
    for table in tables:
        if len(table.parts) > 1:
            raise SchemaError(
                f'the query must give a name with a dot in quotes: "{dotted(table)}".'
            )


def _is_common_table(table: exp.Table) -> bool:
    """Whether a WITH gives this name. Within its own query, it is still the real table's."""
    if table.db:
        return False
    inner: exp.Expr = table
    around = {id(table)}
    while outer := inner.parent:
        for common in outer.ctes if isinstance(outer, exp.Query) else ():
            if id(common) in around and not (common.parent and common.parent.args.get("recursive")):
                break
            if common.alias.casefold() == table.name.casefold():
                return True
        around.add(id(outer))
        inner = outer
    return False


def _statements(sql: str, dialect: str) -> list[exp.Expr]:
    try:
        trees = sqlglot.parse(sql, dialect=dialect or None)
    except sqlglot.errors.SqlglotError, RecursionError, ValueError:
        return []
    return [tree for tree in trees if tree and not isinstance(tree, sqlglot.exp.Semicolon)]
