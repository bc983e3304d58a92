"""Write keys and relations as standard SQL ALTER TABLE statements."""

from relnb.model.declarations import Columns, Relation
from relnb.schema.outline import Outline, comment, contradiction


def write_ddl(outline: Outline) -> str:
    # Statements by whether the source declares them: its own database would refuse those again.
    statements: dict[bool, list[str]] = {True: [], False: []}
    relations = outline.foreign_keys()
    unique = set()
    for table in outline.tables.values():
        if table.key and not table.parts:
            unique.add((table.name, frozenset(table.key)))
            remark = "  -- found in the data" if table.key_origin == "found" else ""
            statement = _alter(table.name, f"PRIMARY KEY {_list(table.key)}") + remark
            statements[table.key_origin == "platform"].append(statement)
    for relation in sorted(relations, key=lambda relation: not relation.unique):
        own = statements[relation.origin == "platform"]
        referenced = (relation.ref_table, frozenset(relation.ref_columns))
        if referenced not in unique:
            if not relation.unique:
                outline.leave_out(relation.id, "all of it, for a referenced value that repeats")
                continue
            unique.add(referenced)
            own.append(_alter(relation.ref_table, f"UNIQUE {_list(relation.ref_columns)}"))
        own.append(_foreign_key(relation))
    if statements[True]:
        statements[True].insert(0, "-- The source declares these. Skip them on the source itself.")
    header = ["Written by relnb.", *outline.left_out_lines()]
    blocks = [[comment("--", line) for line in header], statements[True], statements[False]]
    return "\n".join("\n".join(block) + "\n" for block in blocks if block)


def _foreign_key(relation: Relation) -> str:
    target = f"{_table(relation.ref_table)} {_list(relation.ref_columns)}"
    statement = _alter(relation.table, f"FOREIGN KEY {_list(relation.columns)} REFERENCES {target}")
    if reason := contradiction(relation):
        return f"{statement}  {comment('--', f'refused until repaired: {reason}')}"
    return statement if relation.declared else f"{statement}  -- a candidate"


def _alter(table: str, constraint: str) -> str:
    return f"ALTER TABLE {_table(table)} ADD {constraint};"


def _table(name: str) -> str:
    return ".".join(map(_quoted, name.split(".", 1)))


def _list(columns: Columns) -> str:
    return f"({', '.join(map(_quoted, columns))})"


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
