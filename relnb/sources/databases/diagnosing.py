"""Explain orphans that were counted in SQL.

The verifier does the explaining. It gets the most frequent orphan values, and in place of each
referenced key only the values that resemble them, and the largest.
"""

import string
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import polars as pl

from relnb.model.counts import Counts, Finding
from relnb.model.declarations import Relation, Target
from relnb.model.page import Page
from relnb.sources.databases.backend import Backend
from relnb.sources.databases.comparing import Rows
from relnb.sources.databases.link import Link, frame_of_rows
from relnb.sources.databases.tally import Tally
from relnb.verify import Verifier
from relnb.verify.values import Values

DIAGNOSED_VALUES = 10_000
_RESEMBLING_VALUES = 100_000
_IGNORED = " \t\r\n\xa00-.,+{}"
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def diagnose(
    link: Link,
    tally: Tally,
    relation: Relation,
    orphans: pl.DataFrame,
    weights: pl.Series,
    counts: Counts,
) -> tuple[Finding, ...]:
    names = tuple(tally.names)
    # Labels only: a table may refer to itself, or be two targets.
    labels = [relation.ref_table, *(f"{relation.ref_table} {ref}" for ref in tally.refs[1:])]
    stand_in = Relation(
        table=f"{relation.ref_table} orphans",
        columns=names,
        ref_table=labels[0],
        ref_columns=names,
        also_in=tuple(Target(label, names) for label in labels[1:]),
        kind=relation.kind,
    )
    with closing(Verifier([stand_in], {}, examples=0)) as verifier:
        for label, side in zip(labels, tally.sides[1:], strict=True):
            side = replace(side, columns=side.columns[: len(names)])
            statements = _telling_values(tally.backend, side, orphans)
            rows = dict.fromkeys(tuple(row) for sql in statements for row in link.rows(sql))
            keys = frame_of_rows(list(rows), len(names))
            verifier.add(label, Page(pl.DataFrame(dict(zip(names, keys, strict=True)))))
            verifier.finish(label)
        named = pl.DataFrame(dict(zip(names, orphans, strict=True)))
        verifier.add(stand_in.table, Page(named, weights=weights))
        verifier.finish(stand_in.table)
        findings = verifier.counts(stand_in).diagnosis
    # Whether one column of a composite key holds a placeholder does not show in a few rows.
    findings = tuple(f for f in findings if len(names) == 1 or f.cause != "sentinel")
    if counts.distinct_orphans == orphans.height:
        return findings
    among = f", among the {orphans.height:,} most frequent orphan values"
    return tuple(replace(finding, text=finding.text + among) for finding in findings)


def _telling_values(backend: Backend, side: Rows, orphans: pl.DataFrame) -> Iterator[str]:
    plain = [backend.column_sql(column) for column in side.columns]
    texts = [backend.as_text(sql, column) for sql, column in zip(plain, side.columns, strict=True)]
    filled = [f"{sql} IS NOT NULL" for sql in plain]
    selected = f"SELECT {backend.select_list(side.columns)} FROM"
    if len(plain) == 1:
        orders = [f"{plain[0]} DESC"]
        if side.columns[0].family == "text" and texts[0]:
            orders = [f"{texts[0]} DESC", f"LENGTH({texts[0]}) DESC, {texts[0]} DESC"]
        for order in orders:
            yield backend.limited(f"{selected} {side.source(*filled)} ORDER BY {order}", 1)
    has_text = pl.String in orphans.dtypes or any(c.family == "text" for c in side.columns)
    if has_text and all(texts):
        alike = [
            f"LOWER({backend.without(text, _IGNORED)}) IN ({backend.literals(_skeletons(part))})"
            for text, part in zip(filter(None, texts), orphans, strict=True)
        ]
        yield backend.limited(f"{selected} {side.source(*alike)}", _RESEMBLING_VALUES)


def _skeletons(values: pl.Series) -> list[str]:
    """What is left of the values without case, spaces, zeros and separators.

    Each comes in every form that `LOWER` may give, since some databases fold only ASCII letters.
    """
    ignored = str.maketrans("", "", _IGNORED)
    bare = {text.translate(ignored) for text in Values(values).text}
    cases = {form for text in bare for form in (text, text.lower(), text.upper())}
    return sorted({form.translate(_ASCII_LOWER) for form in cases})
