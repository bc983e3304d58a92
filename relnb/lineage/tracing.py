"""Run through scripts statement by statement."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

from sqlglot import exp

from relnb.errors import LineageError
from relnb.lineage.graph import Dataset, Node, inputs_first
from relnb.lineage.inputs import Known, is_sql_file, read_columns, read_input
from relnb.lineage.parsing import Parsed, Parser, Refusal, dialect_name
from relnb.lineage.paths import Graph
from relnb.lineage.queries import select
from relnb.lineage.result import Lineage
from relnb.lineage.scope import Context, Join
from relnb.lineage.statements import inner_statements, writes_of
from relnb.lineage.tables import Tables
from relnb.lineage.text import NotFollowed, Problem, Script, Statement, table_name


def trace_lineage(sql: object, dialect: str | None = None, schema: object = None) -> Lineage:
    """Trace where each column comes from. No SQL is run.

    Args:
        sql: Text, a file, a list of those in the order they run, a folder of .sql files, a
            compiled dbt project, or a database, whose views are traced.
        dialect: One that sqlglot reads, such as "postgres", "snowflake" or "tsql".
        schema: The tables' columns, which expand `*` and settle bare names: a mapping from
            table to columns, a .sql file of CREATE TABLE, an analysis, or any source.
    """
    given = read_input(sql)
    name = dialect_name(dialect or given.dialect)
    known = _declared_in(schema, name) if is_sql_file(schema) else read_columns(schema)
    tracer = _Tracer(name, given.known | known)
    tracer.run(given.scripts, in_order=given.in_order)
    return tracer.lineage()


def _declared_in(path: object, dialect: str) -> Known:
    tracer = _Tracer(dialect, {})
    tracer.run(read_input(path).scripts, in_order=True)
    tables = tracer.tables.current
    return {name: list(own.rowset.by_name) for name, own in tables.items() if own.in_order}


class _Tracer:
    def __init__(self, dialect: str, known: Known) -> None:
        self.tables = Tables(known)
        self._dialect = dialect
        self._steps: dict[tuple[Statement, int, str], Dataset] = {}
        self._problems: dict[object, list[Problem]] = {}
        self._written: dict[object, list[Node]] = {}
        self._joins: dict[object, list[Join]] = {}
        """By statement, so that tracing a view again replaces what it gave before."""
        self._views: dict[str, tuple[object, Parsed]] = {}
        self._reads: dict[str, set[str]] = {}
        self._readers: dict[str, set[str]] = defaultdict(set)
        self._stale: set[str] = set()
        """Views on tables that have changed since. A view shows them as they are when read."""

    def run(self, scripts: list[Script], *, in_order: bool) -> None:
        parser = Parser(self._dialect)
        parsed: Iterable[Iterable[Parsed | Problem]] = (_parse(parser, s) for s in scripts)
        for item in chain.from_iterable(parsed if in_order else _makers_first(parsed)):
            if isinstance(item, Problem):
                self._problems[object()] = [item]
                continue
            for tree in inner_statements(item.tree):
                self._trace(object(), Parsed(item.statement, tree))
        self._refresh(list(self._views))

    def lineage(self) -> Lineage:
        problems = list(dict.fromkeys(chain.from_iterable(self._problems.values())))
        if not self._problems:
            raise LineageError("There is no SQL statement to trace.")
        if not self._written and all(isinstance(problem, Refusal) for problem in problems):
            raise LineageError(f"Refused: {problems[0]}. Split it into smaller statements.")
        written = list(chain.from_iterable(self._written.values()))
        graph = Graph(written, self.tables, self._steps.values())
        joins = list(chain.from_iterable(self._joins.values()))
        return Lineage(graph, joins, problems, statements=len(self._problems))

    def _trace(self, key: object, parsed: Parsed) -> None:
        reads: set[str] = set()

        def reading(table: str) -> None:
            reads.add(table)
            if table in self._stale:
                self._refresh([table])

        tables, place = self.tables, parsed.statement.place
        context = Context(parsed.statement, tables, self._dialect, select, self._steps, reading)
        self._problems[key] = context.problems
        try:
            writes = writes_of(parsed.tree, context)
        except NotFollowed as reason:
            context.problems.append(Problem(place(), str(reason)))
            return
        except RecursionError:
            context.problems.append(Refusal(place(), "the statement is nested too deeply"))
            return
        except AttributeError, LookupError, TypeError:
            # The parser accepts many half-written statements, and leaves their parts out.
            context.problems.append(
                Problem(place(), "a part of the statement is missing or unusual")
            )
            return
        tables.written, tables.changed, tables.dropped = [], {}, set()
        for write in writes:
            write()
        self._written[key], self._joins[key] = tables.written, context.joins
        self._note_changes(key, parsed, reads)

    def _note_changes(self, key: object, parsed: Parsed, reads: set[str]) -> None:
        for table in self.tables.dropped | self.tables.changed.keys():
            self._views.pop(table, None)
        waiting = list(self.tables.changed)
        while waiting:
            readers = self._readers[waiting.pop()] - self._stale
            self._stale |= readers
            waiting += readers
        for table, effect in self.tables.changed.items():
            self._stale.discard(table)
            if effect == "create_view" and table not in reads:
                self._views[table], self._reads[table] = (key, parsed), reads
                for read in reads:
                    self._readers[read].add(table)

    def _refresh(self, views: list[str]) -> None:
        def stale_inputs(view: str) -> list[str]:
            return sorted(self._reads.get(view, set()) & self._stale)

        stale = [view for view in inputs_first(views, stale_inputs) if view in self._stale]
        for view in stale:
            self._stale.discard(view)
            if view in self._views and self._reads[view] <= self.tables.current.keys():
                self._trace(*self._views[view])


def _parse(parser: Parser, script: Script) -> Iterator[Parsed | Problem]:
    if script.defines and not script.text.strip():
        yield Problem(script.place(0), f"there is no SQL for {script.defines}")
    yield from parser.statements(script)


def _makers_first(
    scripts: Iterable[Iterable[Parsed | Problem]],
) -> Iterator[list[Parsed | Problem]]:
    """Keep the order, but move scripts that make a table before one that would read it too soon."""
    listed = [list(items) for items in scripts]
    makers: dict[str, list[int]] = defaultdict(list)
    reads: list[list[str]] = []
    for number, items in enumerate(listed):
        uses = [use for item in items if isinstance(item, Parsed) for use in _table_uses(item)]
        for table in {table for table, makes in uses if makes}:
            makers[table].append(number)
        reads.append([table for table, makes in uses if not makes])

    def needs(number: int) -> Iterator[int]:
        for table in reads[number]:
            if makers[table] and makers[table][0] != number:
                earlier = [maker for maker in makers[table] if maker < number]
                yield from earlier or makers[table]

    return (listed[number] for number in inputs_first(range(len(listed)), needs))


def _table_uses(parsed: Parsed) -> Iterator[tuple[str, bool]]:
    """Each table that a statement names, and whether it fills that table."""
    script = parsed.statement.script
    if script.defines:
        yield script.defines, True
    for table in parsed.tree.find_all(exp.Table):
        if isinstance(table.this, exp.Identifier):
            named = table.parent if isinstance(table.parent, exp.Schema) else table
            writer = named.parent if named.arg_key == "this" else None
            if isinstance(writer, exp.Create) and not writer.expression:
                continue
            fills = isinstance(writer, exp.Create | exp.Insert | exp.Into | exp.Merge)
            if fills or not isinstance(named.parent, exp.Drop | exp.TruncateTable | exp.Alter):
                yield table_name(table, script.home), fills
