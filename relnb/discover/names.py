"""Candidates from names alone."""

from collections.abc import Mapping, Sequence

from relnb.discover.spelling import read_columns, read_tables, spellings
from relnb.model.declarations import Relation, Table


def candidates_from_names(
    tables: Mapping[str, Table], declared: Sequence[Relation]
) -> list[Relation]:
    """Propose a relation for each column that names a table with a key."""
    taken = {(relation.table, relation.columns) for relation in declared}
    keyed = {
        form: tables[name]
        for name, subject in read_tables(tables).items()
        for form in spellings(subject)
        if len(tables[name].key) == 1
    }
    return [
        Relation(
            table=name,
            columns=(column,),
            ref_table=keyed[form].name,
            ref_columns=keyed[form].key,
            kind="candidate",
            origin="names",
            score=0.9,
            reasons=(f"{column} names the table {keyed[form].name}",),
        )
        for name, table in tables.items()
        for column, read in read_columns(name, table.columns).items()
        for form in sorted(spellings(read.subject) & keyed.keys())[:1]
        if read.marker and keyed[form] is not table and (name, (column,)) not in taken
    ]
