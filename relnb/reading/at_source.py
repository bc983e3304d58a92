"""Let a database or Spark count, so that only counts and example ids travel."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from relnb.errors import TableError
from relnb.model.declarations import Relation, Table
from relnb.model.report import Outcome, TableRead
from relnb.model.verdicts import judge, judge_key
from relnb.reading.results import Results
from relnb.reading.scope import Scope
from relnb.sources.connection import Connection, Unsupported
from relnb.sources.session import timestamp


def count_at_source(
    connection: Connection,
    scope: Scope,
    results: Results,
    partition: str,
    relations: Sequence[Relation],
) -> tuple[set[str], set[str]]:
    """Return the ids of the relations and the names of the tables that need no reading."""
    session = connection.session

    def count_relation(relation: Relation) -> str | None:
        session.raise_if_stopped()
        try:
            counted = connection.count_relation(relation, scope.tables[relation.table])
        except Unsupported:
            return None
        except TableError as error:
            outcome = Outcome(verdict="not_testable", reason=str(error), unreadable=True)
        else:
            verdict, reason = judge(relation, counted.counts, complete=True)
            outcome = Outcome(
                **vars(counted.counts),
                verdict=verdict,
                reason=reason,
                counts_complete=True,
                strategy="at_source",
                reproduce=counted.sql,
            )
        results.set_outcome(partition, relation, outcome)
        message = f"{relation.id}: {outcome.verdict}: {outcome.reason}"
        session.note("verdict", message, relation=relation.id, verdict=outcome.verdict)
        return relation.id

    def count_table(table: Table) -> str | None:
        session.raise_if_stopped()
        read = TableRead(state="reading", first_page_at=timestamp(session.clock.time()))
        results.set_read(partition, table.name, read)
        try:
            counts = connection.count_key(table)
            read = replace(read, **vars(counts), state="complete", key_verdict=judge_key(counts))
        except Unsupported:
            return None
        except TableError as error:
            read = replace(read, state="failed", reason=str(error))
        finally:
            state = "waiting" if read.state == "reading" else read.state
            read = replace(read, state=state, last_page_at=timestamp(session.clock.time()))
            results.set_read(partition, table.name, read)
        session.note(f"table_{read.state}", f"{table.name}: {read.state}", table=table.name)
        return table.name

    def usable(name: str) -> bool:
        return not (scope.tables[name].problem or scope.tables[name].parts)

    relations = [
        relation
        for relation in relations
        if all(map(usable, relation.tables)) and connection.counts_at_source(relation, scope.tables)
    ]
    tables = [scope.tables[name] for name in scope.needed if usable(name)]
    with ThreadPoolExecutor(connection.parallel, thread_name_prefix="relnb-count") as pool:
        try:
            ids = pool.map(count_relation, relations)
            names = pool.map(count_table, filter(connection.counts_key_at_source, tables))
            return set(filter(None, ids)), set(filter(None, names))
        except KeyboardInterrupt:
            session.stop.set()
            connection.cancel()
            raise
