"""Work out the rows, calls and clock time of a read, without reading."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from math import ceil

from relnb.errors import TableError
from relnb.model.plan import Plan, TablePlan, Window
from relnb.model.report import Strategy
from relnb.model.settings import Settings
from relnb.model.wording import counted
from relnb.reading.scope import Scope
from relnb.reading.strategies import ASSUMED_PAGE_ROWS, Planner
from relnb.sources.connection import Connection

# Rough rates for the time between waits; on a metered platform the limits decide.
_SECONDS_A_CALL = 0.25
_ROWS_A_SECOND = 2_000_000
_DAY = 86_400


def count_sizes(connection: Connection, scope: Scope, planners: dict[str, Planner]) -> None:
    """Ask for the sizes that the plan lacks."""
    for partition, planner in planners.items():
        for name in scope.needed:
            with suppress(TableError):  # The read will report it.
                for table in scope.tables[name].parts or (name,):
                    if connection.access(table, partition).rows is None:
                        connection.count_rows(table, partition)
                if columns := planner.filled_to_count(name):
                    connection.count_filled(name, partition, columns)


def make_plan(connection: Connection, scope: Scope, planners: dict[str, Planner]) -> Plan:
    windows, now = connection.windows(), connection.session.clock.time()
    tables: list[TablePlan] = []
    timelines, whole_timelines = [], []
    for partition, planner in planners.items():
        limits = [window for window in windows if window.partition == partition]
        planned = sorted(
            (
                _plan_table(connection, scope, planner, name, partition, limits, now)
                for name in scope.needed
            ),
            key=lambda table: (table.rows is None, table.calls),
        )
        tables += planned
        timelines.append(_timeline(sum(table.calls for table in planned), limits, now))
        whole_timelines.append(_timeline(sum(t.whole_calls for t in planned), limits, now))
    seconds = _together(timelines)
    calls = sum(table.calls for table in tables)
    return Plan(
        calls=calls,
        rows=sum(table.rows or 0 for table in tables),
        seconds=seconds + sum(table.seconds for table in tables if not table.calls),
        at_least=any(table.rows is None for table in tables),
        tables=tuple(tables),
        counting_calls=sum(
            planner.access(name).counting_calls + bool(planner.filled_to_count(name))
            for planner in planners.values()
            for name in scope.needed
        ),
        saved_calls=max(0, sum(table.whole_calls for table in tables) - calls),
        saved_seconds=max(0, _together(whole_timelines) - seconds),
        windows=windows,
        notes=(*_notes(tables, windows), *outlasting_cache(seconds, connection.session.settings)),
    )


def _plan_table(
    connection: Connection,
    scope: Scope,
    planner: Planner,
    name: str,
    partition: str,
    limits: Sequence[Window],
    now: float,
) -> TablePlan:
    relations = scope.by_table[name]
    tasks = planner.tasks(
        name,
        [relation for relation in relations if relation.table == name],
        [relation for relation in relations if name in (t.table for t in relation.targets)],
    )
    last, rows = tasks[-1], planner.access(name).rows
    calls = sum(task.calls for task in tasks)
    page_rows = planner.access(last.through).page_rows
    metered = planner.is_metered(name)
    strategy: Strategy = last.strategy
    counted_there = (connection.counts_at_source(relation, scope.tables) for relation in relations)
    if all(counted_there) and connection.counts_key_at_source(scope.tables[name]):
        strategy = "at_source"
    return TablePlan(
        name=name,
        partition=partition,
        rows=rows,
        calls=calls,
        seconds=sum(_timeline(calls, limits, now)) if metered else (rows or 0) / _ROWS_A_SECOND,
        strategy=strategy,
        read_through=None if last.through == name else last.through,
        page_rows=(page_rows or ASSUMED_PAGE_ROWS) if metered else None,
        estimated=metered and page_rows is None,
        whole_calls=planner.whole_calls(name),
    )


def _timeline(calls: int, limits: Sequence[Window], now: float) -> tuple[float, float]:
    """Seconds spent waiting for later days, and seconds spent on the last day."""
    days = waiting = 0.0
    for window in sorted(limits, key=lambda window: -window.seconds):
        if window.limit is None:
            continue
        allowed = max(1, int(window.limit * window.share))
        fresh = days or waiting or window.resets_at is None or window.resets_at <= now
        left = allowed if days or waiting else max(0, allowed - window.own - window.others)
        if calls <= left:
            continue
        later_windows = ceil((calls - left) / allowed)
        first_wait = window.seconds if fresh else (window.resets_at or now) - now
        wait = first_wait + (later_windows - 1) * window.seconds
        calls -= left + (later_windows - 1) * allowed
        if window.seconds > 3600:
            days += wait
        else:
            waiting += wait
    return days, waiting + calls * _SECONDS_A_CALL


def _together(timelines: Sequence[tuple[float, float]]) -> float:
    """Partitions are read one after the other, but wait for their next day side by side."""
    longest = max((days for days, _ in timelines), default=0.0)
    return longest + sum(rest for days, rest in timelines if days == longest)


def outlasting_cache(seconds: float, settings: Settings) -> Iterable[str]:
    """A read that takes longer than its pages are kept starts over for ever."""
    if settings.keep_pages and seconds > settings.cache_days * _DAY > 0:
        yield (
            f"This read takes longer than the {settings.cache_days:g} days that its pages are "
            "kept. Raise cache_days, or it pays for its first pages again and may never end."
        )


def _notes(tables: Sequence[TablePlan], windows: Sequence[Window]) -> Iterable[str]:
    if unknown := sum(table.rows is None for table in tables):
        yield f"The size of {counted(unknown, 'table')} is unknown, so the totals are minimums."
    if any(table.estimated for table in tables):
        yield f"The page size is not stated; {ASSUMED_PAGE_ROWS} rows a call is an estimate."
    if any(table.calls for table in tables) and not windows:
        yield "The platform has reported no limits yet, so the time includes no waiting."
