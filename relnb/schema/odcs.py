"""Read keys and relationships from an Open Data Contract Standard file, version 3."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from relnb.model.declarations import Schema, Target
from relnb.schema.entries import Entries
from relnb.schema.foreign import Collected, between


@dataclass(frozen=True)
class _Property:
    table: str
    column: str
    by_name: str
    """Its shorthand reference, such as `orders.id`."""
    by_id: str
    """Its fully qualified reference, such as `schema/orders_tbl/properties/id_pk`."""
    entries: Entries


def read_contract(document: Mapping[str, Any]) -> Schema:
    contract = Entries(document, "the data contract")
    if not str(document.get("apiVersion", "v3")).lstrip("v").startswith("3"):
        raise contract.error("'apiVersion' must be v3 of the Open Data Contract Standard.")
    found = Collected()
    objects = contract.sections("schema")
    properties = [each for table in objects for each in _add_table(table, found)]
    known = {reference: each for each in properties for reference in (each.by_id, each.by_name)}
    for each in properties:
        for relationship in each.entries.sections("relationships"):
            _add_relationship(relationship, [each], known, found)
    for table in objects:
        for relationship in table.sections("relationships"):
            relationship.require("from")
            own = [_resolve(relationship, text, known) for text in relationship.texts("from")]
            _add_relationship(relationship, own, known, found)
    return found.schema()


def _add_table(entries: Entries, found: Collected) -> list[_Property]:
    name = entries.text("name")
    if physical := entries.optional("physicalName", str):
        found.aliases[name] = physical
    properties = list(_properties(_Property(name, "", name, f"schema/{_id(entries)}", entries)))
    key = [each for each in properties if each.entries.optional("primaryKey", bool)]
    key.sort(key=lambda each: each.entries.optional("primaryKeyPosition", int) or 0)
    if key:
        found.add_key(name, tuple(each.column for each in key))
    for each in properties:
        if each.entries.optional("unique", bool) and each.entries.optional("required", bool):
            found.add_key(name, (each.column,))
        elif each.entries.optional("unique", bool) and [each] != key:
            found.leave_out(
                "unique but not required, which is no key", Target(name, (each.column,))
            )
    if any("quality" in each for each in [entries, *(each.entries for each in properties)]):
        found.leave_out("the quality rules", name)
    return properties


def _properties(parent: _Property) -> Iterator[_Property]:
    """Nested objects give the columns `a.b`, and the items of a list the table `table.list`."""
    for entries in parent.entries.sections("properties"):
        name = entries.text("name")
        stored_as = entries.optional("physicalName", str) or name
        column = f"{parent.column}.{stored_as}" if parent.column else stored_as
        by_name, by_id = f"{parent.by_name}.{name}", f"{parent.by_id}/properties/{_id(entries)}"
        each = _Property(parent.table, column, by_name, by_id, entries)
        yield each
        yield from _properties(each)
        items = entries.section("items")
        yield from _properties(_Property(f"{parent.table}.{column}", "", by_name, by_id, items))


def _id(entries: Entries) -> str:
    return entries.optional("id", str) or entries.text("name")


def _resolve(relationship: Entries, text: str, known: dict[str, _Property]) -> _Property:
    if reference := known.get(text.lstrip("#/")):
        return reference
    table, _, column = text.rpartition(".")
    if "/" in text or not table:
        raise relationship.error(f"the reference {text!r} points to no property of this contract.")
    return _Property(table, column, text, text, relationship)


def _add_relationship(
    relationship: Entries, own: list[_Property], known: dict[str, _Property], found: Collected
) -> None:
    relationship.require("to")
    source = _target(relationship, own)
    kind = relationship.optional("type", str) or "foreignKey"
    if kind != "foreignKey":
        found.leave_out(f"a relationship of type {kind}", source)
    elif any("#" in text.lstrip("#") for text in relationship.texts("to")):
        found.leave_out("a relationship to another contract", source)
    else:
        others = [_resolve(relationship, text, known) for text in relationship.texts("to")]
        target = _target(relationship, others)
        relationship.pair_up(source.columns, target.columns)
        # The standard does not ask that a referenced property be unique.
        found.relations.append(between(source, target, unique=False))


def _target(relationship: Entries, properties: list[_Property]) -> Target:
    if len({each.table for each in properties}) > 1:
        raise relationship.error("the properties of one side must belong to one table.")
    return Target(properties[0].table, tuple(each.column for each in properties))
