"""Change the target's rows that match source rows, as the database itself compares them."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl
import sqlalchemy as sa

from relnb.load.aggregating import KEY, aggregated
from relnb.load.fitting import SqlType
from relnb.load.target import ROW_NUMBER, Target
from relnb.verify.values import frame_of, stacked


def delete_matching(target: Target, columns: Sequence[pl.Series]) -> int:
    names = [column.name for column in columns]
    return _delete(target, target.stage("keys", columns, names), columns)


def merge(
    target: Target,
    columns: Sequence[pl.Series],
    types: Mapping[str, SqlType],
    functions: Mapping[str, str],
    numbers: str,
) -> tuple[int, int, int]:
    """Aggregate the source's rows with the table's rows of the same key.

    Returns the rows inserted, updated and deleted. Where the table has a key several times, those
    rows become one.
    """
    keys = [column for column in columns if functions.get(column.name) == KEY]
    key_names = [key.name for key in keys]
    stage = target.stage("keys", keys, key_names)
    groups = _groups(target, stage, keys)
    found, *existing = _existing(target, stage, keys, types)
    first_of_group = (found == groups.gather(found)).arg_true()
    found, existing = found.gather(first_of_group), [c.gather(first_of_group) for c in existing]
    held = {column.name: column for column in existing}
    both = [_below(target, held[c.name], c, types[c.name], functions) for c in columns]
    merged_groups, merged = aggregated(both, functions, numbers, pl.concat([found, groups]))
    merged = [target.fit(column, types[column.name]) for column in merged]

    repeated = found.filter(found.is_duplicated()).unique()
    is_new = ~merged_groups.is_in(found.implode())
    is_repeated = merged_groups.is_in(repeated.implode())
    changed = [column.filter(~is_new & ~is_repeated) for column in merged]
    changes = target.stage("rows", changed, key_names)
    removed = 0
    if len(repeated):
        doubled = [key.gather(repeated) for key in keys]
        removed = _delete(target, target.stage("twice", doubled, key_names), doubled)
        # The row that takes their place keeps the other columns of the last of them.
        order = merged_groups.filter(is_repeated).to_frame("group")
        last = found.to_frame("group").with_row_index().unique("group", keep="last")
        places = order.join(last, on="group", maintain_order="left")["index"]
        others = [target.fit(held[n], types[n]) for n in held if n not in {c.name for c in merged}]
        target.insert([*(c.filter(is_repeated) for c in merged), *(c[places] for c in others)])
    _update(target, changes, changed, key_names)
    inserted = target.insert([column.filter(is_new) for column in merged])
    return inserted, len(changed[0]) + len(repeated), removed - len(repeated)


def _groups(target: Target, stage: sa.TableClause, keys: Sequence[pl.Series]) -> pl.Series:
    """For each source row, the first with the same key; a collation may make `a` and `A` one."""
    number = stage.c[ROW_NUMBER]
    first = sa.func.min(number).over(partition_by=[stage.c[key.name] for key in keys])
    pairs = sa.select(number.label("own"), first.label("first_row")).subquery()
    own, firsts = target.fetch(sa.select(pairs).where(pairs.c.own != pairs.c.first_row))
    groups = pl.int_range(len(keys[0]), eager=True).alias("group")
    return groups.scatter(own.cast(pl.Int64), firsts.cast(pl.Int64))


def _existing(
    target: Target, stage: sa.TableClause, keys: Sequence[pl.Series], types: Mapping[str, SqlType]
) -> list[pl.Series]:
    """The source row that each matching row belongs to, then the matching rows."""
    table = target.table(list(types))
    query = sa.select(stage.c[ROW_NUMBER], *table.c)
    query = query.with_for_update() if target.locks_rows else query
    matches = [target.fetch(query.where(same)) for same in _conditions(table, stage, keys)]
    found, *columns = stacked(matches)
    named = (column.alias(name) for column, name in zip(columns, types, strict=True))
    return [found.cast(pl.Int64).alias("group"), *named]


def _below(
    target: Target, held: pl.Series, new: pl.Series, kind: SqlType, functions: Mapping[str, str]
) -> pl.Series:
    if functions.get(new.name) == "count":
        held, new = (column.is_not_null().replace(False, None) for column in (held, new))
    else:
        held = target.fit(held, kind) if len(held) else new.clear()
    frames = [frame_of([held]), frame_of([new])]
    return pl.concat(frames, how="vertical_relaxed").to_series().alias(new.name)


def _update(
    target: Target, stage: sa.TableClause, columns: Sequence[pl.Series], keys: Sequence[str]
) -> None:
    table = target.table([column.name for column in columns])
    values = {own: stage.c[own.name] for own in table.c if own.name not in keys}
    for same in _conditions(table, stage, [c for c in columns if c.name in keys]) if values else ():
        target.change(table.update().values(values).where(same))


def _delete(target: Target, stage: sa.TableClause, keys: Sequence[pl.Series]) -> int:
    table = target.table([key.name for key in keys])
    return sum(
        target.change(table.delete().where(sa.exists().where(same).correlate(table)))
        for same in _conditions(table, stage, keys)
    )


def _conditions(
    table: sa.TableClause, stage: sa.TableClause, keys: Sequence[pl.Series]
) -> Iterator[sa.ColumnElement[bool]]:
    """Empty matches empty. One column is still compared plainly, or no database could join fast."""

    def equal(key: pl.Series) -> sa.ColumnElement[bool]:
        return table.c[key.name] == stage.c[key.name]

    def empty(key: pl.Series) -> sa.ColumnElement[bool]:
        return table.c[key.name].is_(None) & stage.c[key.name].is_(None)

    fullest, *others = sorted(keys, key=pl.Series.null_count)
    rest = [equal(key) | empty(key) if key.has_nulls() else equal(key) for key in others]
    yield sa.and_(equal(fullest), *rest)
    if fullest.has_nulls():
        yield sa.and_(empty(fullest), *rest)
