"""Lineage for other tools: the XML relation shape, and OpenLineage's column facet."""

from collections.abc import Iterable
from typing import Any
from xml.etree import ElementTree

from relnb.lineage.graph import Kind, Node
from relnb.lineage.paths import Edge
from relnb.lineage.text import Place, Problem
from relnb.version import __version__

_XML_EFFECTS = {"rename_table": "renameTable", "swap_table": "swapTable"}
_FACET_SCHEMA = (
    "https://openlineage.io/spec/facets/1-2-0/ColumnLineageDatasetFacet.json"
    "#/$defs/ColumnLineageDatasetFacet"
)
_TRANSFORMATIONS: dict[Kind, dict[str, str]] = {
    "fdd": {"type": "DIRECT"},
    "fddi": {"type": "INDIRECT", "subtype": "CONDITIONAL"},
    "fdr": {"type": "INDIRECT", "subtype": "GROUP_BY"},
    "frd": {"type": "INDIRECT", "subtype": "FILTER"},
}


def xml_text(edges: Iterable[Edge], problems: list[Problem]) -> str:
    root = ElementTree.Element("dlineage", complete=str(not problems).lower())
    ids: dict[str, str] = {}

    def id_of(node: Node) -> str:
        return ids.setdefault(node.name, str(len(ids) + 1))

    for number, (source, target, kind, at, cause) in enumerate(edges, 1):
        effect = _XML_EFFECTS.get(cause.effect, cause.effect)
        relation = _element(root, "relation", id=str(number), type=kind, effectType=effect)
        place = cause.statement.place
        _element(relation, "target", place(cause.at), id=id_of(target), target_name=target.name)
        _element(relation, "source", place(at), source_id=id_of(source), source_name=source.name)
    for problem in problems:
        _element(root, "error", problem.place, errorMessage=problem.message)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode") + "\n"


def _element(
    parent: ElementTree.Element, tag: str, place: Place | None = None, **attributes: str
) -> ElementTree.Element:
    if place:
        attributes["coordinate"] = f"{place.line},{place.column}"
        attributes |= {"file": place.file} if place.file else {}
    printable = {key: "".join(filter(str.isprintable, text)) for key, text in attributes.items()}
    return ElementTree.SubElement(parent, tag, printable)


def openlineage_datasets(
    chains: Iterable[tuple[Node, Node, Kind]], namespace: str
) -> list[dict[str, Any]]:
    """One output dataset for each written table. A whole table is the field `*`."""
    tables: dict[str, dict[str, dict[tuple[str, str], dict[Kind, None]]]] = {}
    for source, target, kind in chains:
        fields = tables.setdefault(target.dataset.name, {})
        inputs = fields.setdefault(target.column or "*", {})
        inputs.setdefault((source.dataset.name, source.column or "*"), {})[kind] = None
    return [
        {
            "namespace": namespace,
            "name": table,
            "facets": {"columnLineage": _facet(fields, namespace)},
        }
        for table, fields in tables.items()
    ]


def _facet(
    fields: dict[str, dict[tuple[str, str], dict[Kind, None]]], namespace: str
) -> dict[str, Any]:
    def input_field(table: str, column: str, kinds: Iterable[Kind]) -> dict[str, Any]:
        ways = [_TRANSFORMATIONS[kind] | {"description": kind} for kind in kinds]
        return {"namespace": namespace, "name": table, "field": column, "transformations": ways}

    return {
        "_producer": f"urn:relnb:{__version__}",
        "_schemaURL": _FACET_SCHEMA,
        "fields": {
            name: {"inputFields": [input_field(*source, kinds) for source, kinds in inputs.items()]}
            for name, inputs in fields.items()
        },
    }
