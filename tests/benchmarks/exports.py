"""Every export, save and open, on an analysis of 2,000 relations over 500 tables.

Run as `python -m tests.benchmarks.exports`. The first call of a format includes its imports.
"""

import tempfile
from functools import partial
from pathlib import Path

import polars as pl

import relnb
from relnb.export import FORMATS
from relnb.schema import read_schema
from tests.benchmarks.measure import best_of, print_table

TABLES, EACH = 500, 4


def make(folder):
    """One relation in ten has 25 orphans. Returns the schema."""
    (folder / "tables").mkdir()
    relations = []
    for table in range(TABLES):
        columns = {"id": range(100)}
        for number in range(table * EACH, (table + 1) * EACH):
            first = 25 if number % 10 == 0 else 0
            columns[f"column_{number}_id"] = range(first, first + 100)
            referenced = {"ref_table": f"table_{number * 7 % TABLES}", "ref_columns": "id"}
            relations.append(
                {"table": f"table_{table}", "columns": f"column_{number}_id"} | referenced
            )
        pl.DataFrame(columns).write_parquet(folder / "tables" / f"table_{table}.parquet")
    keys = {f"table_{table}": {"key": "id"} for table in range(TABLES)}
    return {"tables": keys, "relations": relations}


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        schema = make(folder)
        analysis = relnb.check(folder / "tables", schema, declared_only=True)
        report = analysis.report
        assert len(report.relations) == TABLES * EACH
        assert sum(result.orphans for result in report.relations) == 25 * TABLES * EACH // 10
        analysis.export("toml", folder / "relnb.toml")
        jobs = {format: partial(analysis.export, format) for format in FORMATS}
        jobs |= {
            "notebook cell": partial(fragment, report),
            "excel": partial(analysis.export_excel, folder / "report.xlsx"),
            "ticket": partial(analysis.evidence, report.relations[0].id),
            "compare": lambda: repr(analysis.compare(analysis)),
            "read relnb.toml": partial(read_schema, folder / "relnb.toml"),
            "save": partial(analysis.save, folder / "saved.json"),
            "open": lambda: relnb.Analysis.open(folder / "saved.json", folder / "tables").report,
        }
        rows = [
            (name, f"{best_of(1, job):.2f} s", f"{best_of(2, job):.2f} s")
            for name, job in jobs.items()
        ]
        print_table(["Job", "First call", "Again"], rows)
        print(f"The notebook cell holds {len(fragment(report)) / 1000:.0f} kB.")


def fragment(report):
    from relnb.export.html import report_fragment

    return report_fragment(report)


if __name__ == "__main__":
    main()
