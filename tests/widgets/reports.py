"""Reports built by hand, for what draws them."""

from relnb.model.report import RelationResult, Report, Source, TableResult

HOSTILE = "<img src=x onerror=window.hacked=1>"


def result(table, ref_table, verdict="confirmed", column=None, **more):
    return RelationResult(
        table=table,
        columns=(column or f"{ref_table}_id",),
        ref_table=ref_table,
        ref_columns=("id",),
        verdict=verdict,
        **more,
    )


def report_of(*results, lone=()):
    names = dict.fromkeys([*(name for result in results for name in result.tables), *lone])
    tables = [TableResult(name=name, columns=("id", "note"), key=("id",)) for name in names]
    source = Source(kind="files", name="shop", identity="0")
    return Report(source=source, status="finished", relations=results, tables=tuple(tables))
