"""Reports made by hand, for the states that are slow or awkward to reach by reading."""

from dataclasses import replace

from relnb.model.counts import Example, Finding, Found
from relnb.model.declarations import Skipped, Target, Tolerance
from relnb.model.report import Alike, RelationResult, Report, Source, TableResult

START, END = "2027-01-05T09:00:00+00:00", "2027-01-05T09:02:00+00:00"
HOSTILE = "=1+1\x1b[2J\x9b\x00\r\n\u202e\"'><script>alert(1)</script>"


def relation(table="lines", column="invoice_id", ref_table="invoices", **changes):
    return RelationResult(
        **{
            "table": table,
            "columns": (column,),
            "ref_table": ref_table,
            "ref_columns": ("id",),
            "verdict": "confirmed",
            "reason": f"every filled value has its row in {ref_table}",
            "filled": 5000,
            "counts_complete": True,
        }
        | changes
    )


def broken(table="lines", column="invoice_id", ref_table="invoices", orphans=2, **changes):
    examples = tuple(
        Example(problem="orphan", position=17 * n, key={"id": str(n)}, value={column: f"0090{n}"})
        for n in range(1, min(orphans, 10) + 1)
    )
    defaults = {
        "verdict": "contradicted",
        "reason": f"{orphans} filled values have no row in {ref_table}",
        "orphans": orphans,
        "distinct_orphans": orphans,
        "examples": examples,
    }
    return relation(table, column, ref_table, **defaults | changes)


def untested(verdict, *names, **changes):
    return relation(*names, verdict=verdict, filled=0, counts_complete=False, **changes)


def table(name="invoices", **changes):
    defaults = {
        "name": name,
        "columns": ("id",),
        "key": ("id",),
        "key_origin": "schema",
        "state": "complete",
        "key_verdict": "unique",
        "rows": 1200,
        "first_page_at": START,
        "last_page_at": END,
    }
    return TableResult(**defaults | changes)


def report(*relations, tables=None, **changes):
    if tables is None:
        tables = [table(name) for name in dict.fromkeys(n for r in relations for n in r.tables)]
    finished = Report(
        source=Source(kind="files", name="exports", identity="0f" * 8),
        status="finished",
        started_at=START,
        finished_at=END,
        relations=relations,
        tables=tuple(tables),
    )
    return replace(finished, **changes)


def varied():
    """Every verdict and every kind of evidence at once."""
    zeros = Finding(cause="leading_zeros", rows=2, text="2 would match without leading zeros")
    relations = (
        broken(diagnosis=(zeros,), empty=12, link="https://example.com/api#lines", quote="The id."),
        broken("orders", "agent_id", "agents", 1, kind="candidate", origin="names", score=0.8,
               reasons=("the name agent_id points to agents",),
               examples=(Example(problem="orphan", position=3, key={"id": "3"}),)),
        broken("orders", "shop_id", "shops", 3, tolerated=True,
               tolerance=Tolerance(count=5, reason="closed in 2019")),
        untested("not_testable", "orders", "rate_id", "rates", reason="rates failed",
                 unreadable=True),
        relation("notes", "about", "invoices", kind="textual", verdict="counted", orphans=100,
                 reason="4,900 found, 100 in no table", condition="the note is about a document",
                 also_in=(Target("orders", ("id",)),),
                 found_in=(Found(table="invoices", columns=("id",), rows=4000),
                           Found(table="orders", columns=("id",), rows=900))),
        relation("invoices", "customer_id", "customers", filled=1200),
        relation("lines", "product_id", "products", filled=1_250_000),
        relation("products", "group_id", "groups", kind="candidate", verdict="holds_candidate"),
        untested("skipped", "orders", "customer_id", "customers", kind="enforced",
                 reason="the source enforces it"),
    )  # fmt: skip
    repeat = Example(problem="repeated", position=8, key={"id": "A 7"})
    tables = [
        table("rates", state="failed", key_verdict="not_read", rows=0, reason="403: not licensed"),
        table("customers", key_verdict="not_unique", key_repeats=1, key_examples=(repeat,)),
        table("groups", key_origin="found"),
        table("notes", key=(), key_origin=None, key_verdict="no_key"),
        *map(table, ["agents", "invoices", "lines", "orders", "products", "shops"]),
    ]
    return report(
        *relations,
        tables=tables,
        alike=(Alike(first="orders", second="invoices", result="Overlapping"),),
        skipped=(Skipped("README.md", "not a table format"),),
    )


def large(relations=2000):
    """One relation in ten is contradicted, over a table for every four relations."""
    return report(
        *(
            (broken if n < relations // 10 else relation)(
                f"table_{n // 4}", f"column_{n}_id", f"table_{n * 7 % (relations // 4)}",
                **({"orphans": 25} if n < relations // 10 else {}),
            )
            for n in range(relations)
        )
    )  # fmt: skip


def hostile():
    """`HOSTILE` in every place that holds a user's or a platform's text."""
    example = Example(problem="orphan", key={HOSTILE: HOSTILE}, value={"a": HOSTILE})
    texts = dict.fromkeys(["reason", "quote", "link", "where"], HOSTILE)
    result = broken(HOSTILE, HOSTILE, examples=(example,), notes=(HOSTILE,), **texts)
    return report(
        result,
        tables=[table(HOSTILE, key=(HOSTILE,), state="failed", reason=HOSTILE), table()],
        source=Source(kind="files", name=HOSTILE, identity="0"),
        partitions=(HOSTILE,),
        alike=(Alike(first=HOSTILE, second="invoices"),),
        skipped=(Skipped(HOSTILE, HOSTILE),),
        notes=(HOSTILE,),
    )
