"""Write tables and relations as a Mermaid entity-relationship diagram."""

import re
from collections import defaultdict

from relnb.model.declarations import Relation, Table
from relnb.model.report import RelationResult
from relnb.model.wording import VERDICTS
from relnb.schema.outline import Outline, comment, slugs

_WORD = re.compile(r"(?!(?:PK|FK|UK)\b)[A-Z_][A-Z0-9_]*", re.I | re.A)


def write_mermaid(outline: Outline) -> str:
    # Generated ids keep a table called `end` or `style` from being read as a keyword.
    ids = {name: f"t_{slug}" for name, slug in slugs(outline.tables, r"[^a-z0-9_]+").items()}
    referring: dict[str, list[str]] = defaultdict(list)
    for relation in outline.schema.relations:
        referring[relation.table] += relation.columns
        if relation.carried or relation.where or relation.ref_where or relation.tolerance:
            outline.leave_out(relation.id, "its filters, carried attributes and tolerance")
    lines = [
        *(line for t in outline.tables.values() for line in _entity(t, ids, referring[t.name])),
        *(line for relation in outline.schema.relations for line in _edges(relation, ids)),
        *(comment("%%", _inert(line)) for line in outline.left_out_lines()),
    ]
    return "erDiagram\n" + "".join(f"    {line}\n" for line in lines)


def _entity(table: Table, ids: dict[str, str], referring: list[str]) -> list[str]:
    head = f"{ids[table.name]}[{_label(table.name)}]"
    attributes = []
    for column in dict.fromkeys([*table.key, *referring]):
        roles = ", ".join(["PK"] * (column in table.key) + ["FK"] * (column in referring))
        kind = table.types.get(column, "column")
        if _WORD.fullmatch(column):
            attributes.append(f"    {kind} {column} {roles}")
        else:
            word = re.sub(r"\W+", "_", column, flags=re.A)
            attributes.append(f"    {kind} _{word} {roles} {_label(column)}")
    return [f"{head} {{", *attributes, "}"] if attributes else [head]


def _edges(relation: Relation, ids: dict[str, str]) -> list[str]:
    remarks = ["must not match"] * relation.must_not_match
    if relation.kind in ("candidate", "textual"):
        remarks.append(relation.kind)
    one, many = "|o" if relation.unique else "}o", "o{"
    if isinstance(relation, RelationResult):
        if relation.verdict == "contradicted":
            remarks.append(VERDICTS[relation.verdict].lower())
        if (cardinality := relation.cardinality) and relation.verdict != "contradicted":
            one = "||" if relation.unique and not cardinality.optional else one
            many = "o|" if cardinality.shape == "one_to_one" else many
    line = ".." if relation.kind in ("candidate", "textual") or relation.must_not_match else "--"
    label = _label(", ".join(relation.columns) + (f" ({', '.join(remarks)})" if remarks else ""))
    return [
        f"{ids[target.table]} {one}{line}{many} {ids[relation.table]} : {label}"
        for target in relation.targets
    ]


def _label(text: str) -> str:
    """Mermaid reads labels as Markdown and HTML, but takes `#35;` for the character itself."""
    pattern = r"[^\w ,.()-]|(?<![^\W_])_|_(?![^\W_])|(?<=direction) "
    return '"' + re.sub(pattern, lambda found: f"#{ord(found[0])};", text, flags=re.I) + '"'


def _inert(text: str) -> str:
    """`%%{` opens a directive, even inside a comment."""
    return text.replace("%%", "% %")
