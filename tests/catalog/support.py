def rows(catalog, name="t"):
    return sorted(catalog[name].collect().rows(), key=repr)


def relation(table, column, ref_table, ref_column):
    return {
        "table": table,
        "columns": [column],
        "ref_table": ref_table,
        "ref_columns": [ref_column],
    }
