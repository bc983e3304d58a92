"""Turns Salesforce's descriptions of its objects into tables and relations."""

from collections.abc import Iterable, Mapping

import msgspec

from relnb.model.declarations import ColumnType, Declarations, Relation, Table, Target

ID = "Id"
_FEW_OBJECTS = 60
"""Each description costs a call, and a usual organisation lists over a thousand objects."""
_MAIN_OBJECTS = {"Account", "Asset", "Campaign", "CampaignMember", "Case", "Contact", "Contract"}
_MAIN_OBJECTS |= {"Event", "Lead", "Opportunity", "OpportunityContactRole", "OpportunityLineItem"}
_MAIN_OBJECTS |= {"Order", "OrderItem", "Pricebook2", "PricebookEntry", "Product2", "Quote"}
_MAIN_OBJECTS |= {"QuoteLineItem", "Task", "User"}
ID_TYPES = ("id", "reference")
_TYPES: dict[str, ColumnType] = {
    **dict.fromkeys([*ID_TYPES, "string", "picklist", "email", "phone", "url"], "text"),
    **dict.fromkeys(["int", "long"], "integer"),
    **dict.fromkeys(["double", "currency", "percent"], "number"),
    **dict.fromkeys(["date", "datetime"], "date"),
    "boolean": "boolean",
}


class Field(msgspec.Struct, rename="camel"):
    name: str
    type: str
    reference_to: list[str] | None = None
    reference_target_field: str | None = None
    filterable: bool = True
    groupable: bool = True
    sortable: bool = True


class Description(msgspec.Struct):
    fields: list[Field]


class Listed(msgspec.Struct, rename="camel"):
    name: str
    queryable: bool = True
    key_prefix: str | None = None


class Listing(msgspec.Struct):
    sobjects: list[Listed]


def usual_objects(queryable: Iterable[str]) -> list[str]:
    """All of a few objects; otherwise the custom ones and those of sales and service."""
    names = list(queryable)
    if len(names) <= _FEW_OBJECTS:
        return names
    return [name for name in names if name in _MAIN_OBJECTS or name.endswith("__c")]


def declarations_of(
    described: Mapping[str, Description], queryable: Mapping[str, Listed]
) -> Declarations:
    """An object that is only referred to needs no description: its `Id` is enough."""
    tables = {name: _table(name, each.fields) for name, each in described.items()}
    relations, notes = [], []
    for name, each in described.items():
        for field in each.fields:
            if field.type != "reference" or not field.reference_to:
                continue
            column = field.reference_target_field or ID
            targets = [Target(to, (column,)) for to in field.reference_to if to in queryable]
            absent = ", ".join(to for to in field.reference_to if to not in queryable)
            if not targets:
                notes.append(f"{name}({field.name}) refers to {absent}, which cannot be queried.")
                continue
            relations.append(
                Relation(
                    table=name,
                    columns=(field.name,),
                    ref_table=targets[0].table,
                    ref_columns=targets[0].columns,
                    also_in=tuple(targets[1:]),
                    kind="textual" if absent else "stated",
                    origin="platform",
                    condition=f"it does not refer to {absent}" if absent else None,
                )
            )
            for target in targets:
                tables.setdefault(target.table, _table(target.table, []))
    return Declarations(tables=tables, relations=tuple(relations), notes=tuple(notes))


def _table(name: str, fields: list[Field]) -> Table:
    types = {field.name: _TYPES.get(field.type, "other") for field in fields}
    key = (ID,) if ID in types or not fields else ()
    return Table(
        name=name,
        columns=tuple(types),
        types=types or {ID: "text"},
        key=key,
        key_origin="platform" if key else None,
    )
