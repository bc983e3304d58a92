"""Turns an OData model into tables and relations, with the quirks of real services put right."""

from collections.abc import Iterator
from dataclasses import dataclass

from relnb.model.declarations import Columns, ColumnType, Declarations, Relation, Table, Target
from relnb.model.wording import counted
from relnb.sources.records import PARENT
from relnb.sources.web.edm import EntitySet, EntityType, Model, Navigation, Property
from relnb.sources.web.platform import Layout

_MAX_LIST_DEPTH = 3
_GUID_DIGITS = 32
_TYPES: dict[str, ColumnType] = {
    **dict.fromkeys(["Edm.Byte", "Edm.SByte", "Edm.Int16", "Edm.Int32", "Edm.Int64"], "integer"),
    **dict.fromkeys(["Edm.Decimal", "Edm.Double", "Edm.Single"], "number"),
    **dict.fromkeys(["Edm.Date", "Edm.DateTime", "Edm.DateTimeOffset"], "date"),
    "Edm.String": "text",
    "Edm.Guid": "guid",
    "Edm.Boolean": "boolean",
}


def company_sets(model: Model, holder: str) -> dict[str, EntitySet]:
    """The collections within one row of `holder`, as Business Central has them in a company."""
    navigations = model.sets[holder].type.navigations if holder in model.sets else []
    return {
        navigation.name: EntitySet(navigation.name, model.types[navigation.target])
        for navigation in navigations
        if navigation.many and navigation.contained and navigation.target in model.types
    }


def layout_of(model: Model, sets: dict[str, EntitySet]) -> Layout:
    """The tables of these entity sets, with the lists they contain and their relations."""
    return _Builder(model, sets).layout()


@dataclass(frozen=True)
class _Link:
    """One constraint, the right way round. Without a target, the service does not offer it."""

    source: Target
    target: Target | None
    target_type: str


class _Builder:
    def __init__(self, model: Model, sets: dict[str, EntitySet]) -> None:
        self._model = model
        self._sets = sets
        self._set_types = {entity_set.type.name for entity_set in sets.values()}
        self._tables: dict[str, Table] = {}
        self._types: dict[str, EntityType] = {}
        self._lists: dict[str, tuple[str, Columns]] = {}
        self._nesting: list[Relation] = []
        self._notes: list[str] = []
        for name, entity_set in sets.items():
            self._add_table(name, entity_set.type, name, (), {})

    def layout(self) -> Layout:
        by_source: dict[Target, list[_Link]] = {}
        for table, entity in self._types.items():
            for navigation in entity.navigations:
                for link in self._links(table, entity, navigation):
                    by_source.setdefault(link.source, []).append(link)
        stated = [found for links in by_source.values() if (found := self._relation(links))]
        if missing := self._model.associations_without_columns:
            self._notes.append(f"$metadata names no columns for {counted(missing, 'association')}.")
        declarations = Declarations(
            tables=self._tables, relations=(*stated, *self._nesting), notes=tuple(self._notes)
        )
        return Layout(declarations, self._lists)

    def _add_table(
        self, name: str, entity: EntityType, root: str, path: Columns, link: dict[str, ColumnType]
    ) -> None:
        """`link` holds the columns that lead to the row in which a list table's rows stand."""
        types = {**{own: _type(each) for own, each in entity.properties.items()}, **link}
        key = (*link, *entity.key) if entity.key else ()
        self._types[name] = entity
        self._tables[name] = Table(
            name=name,
            columns=tuple(types),
            types=types,
            key=key,
            key_origin="platform" if key else None,
        )
        for navigation in entity.navigations:
            inner = self._model.types.get(navigation.target)
            if inner and key and len(path) < _MAX_LIST_DEPTH and self._is_list(navigation):
                child, inner_path = f"{name}.{navigation.name}", (*path, navigation.name)
                to_parent = {PARENT + column: types.get(column, "other") for column in key}
                self._lists[child] = (root, inner_path)
                self._nesting.append(_nesting(child, tuple(to_parent), Target(name, key)))
                self._add_table(child, inner, root, inner_path, to_parent)

    def _is_list(self, navigation: Navigation) -> bool:
        # Business Central marks every navigation as contained, also those to ordinary tables.
        return navigation.many and navigation.contained and navigation.target not in self._set_types

    def _links(self, table: str, entity: EntityType, navigation: Navigation) -> Iterator[_Link]:
        other = self._model.types.get(navigation.target)
        if not navigation.pairs or other is None:
            return
        own, theirs = (tuple(side) for side in zip(*navigation.pairs, strict=True))
        if not all(
            _fit(entity.properties.get(a), other.properties.get(b)) for a, b in navigation.pairs
        ):
            self._notes.append(
                f"$metadata pairs {Target(table, own)} with columns of {_short(other.name)} that "
                "are missing or of another type. That constraint is left out."
            )
            return
        tables = self._tables_of(table, navigation)
        if _is_reversed(navigation, set(own) == set(entity.key), set(theirs) == set(other.key)):
            yield from (_Link(Target(n, theirs), Target(table, own), entity.name) for n in tables)
        elif tables:
            yield from (_Link(Target(table, own), Target(n, theirs), other.name) for n in tables)
        else:
            yield _Link(Target(table, own), None, other.name)

    def _tables_of(self, table: str, navigation: Navigation) -> list[str]:
        """The tables in which a navigation's rows can stand."""
        if (nested := f"{table}.{navigation.name}") in self._lists:
            return [nested]
        bound = self._sets[table].bindings.get(navigation.name) if table in self._sets else None
        if bound and bound in self._sets:
            return [bound]
        wanted = self._model.types[navigation.target]
        exact = [name for name, entity in self._types.items() if entity is wanted]
        # Dataverse's owner is a `principal`, which only its users and teams have sets for.
        derived = (name for name, entity in self._types.items() if wanted.name in entity.ancestors)
        basic = (name for name, entity in self._types.items() if entity.name in wanted.ancestors)
        return exact or list(derived) or list(basic)

    def _relation(self, links: list[_Link]) -> Relation | None:
        """Several constraints on the same columns are one lookup with several targets."""
        source = links[0].source
        targets = list(dict.fromkeys(link.target for link in links if link.target))
        absent = ", ".join(dict.fromkeys(_short(n.target_type) for n in links if not n.target))
        if not targets:
            self._notes.append(f"{source} refers to {absent}, which the service has no table of.")
            return None
        if targets == [source]:
            return None
        return Relation(
            table=source.table,
            columns=source.columns,
            ref_table=targets[0].table,
            ref_columns=targets[0].columns,
            also_in=tuple(targets[1:]),
            kind="textual" if absent else "stated",
            origin="platform",
            condition=f"it does not refer to {absent}, which has no table" if absent else None,
        )


def _nesting(table: str, columns: Columns, parent: Target) -> Relation:
    return Relation(
        table=table,
        columns=columns,
        ref_table=parent.table,
        ref_columns=parent.columns,
        kind="nesting",
        origin="platform",
    )


def _is_reversed(navigation: Navigation, from_key: bool, to_key: bool) -> bool:
    """Business Central also puts constraints on the parent, from its key to the child's column."""
    return navigation.many or (from_key and (navigation.contained or not to_key))


def _fit(first: Property | None, second: Property | None) -> bool:
    """Whether two columns exist, and one is not a GUID where the other cannot hold one."""
    if first is None or second is None:
        return False
    others = [each for each in (first, second) if each.type != "Edm.Guid"]
    return len(others) != 1 or (others[0].max_length or 0) >= _GUID_DIGITS


def _type(column: Property) -> ColumnType:
    return _TYPES.get(column.type, "other")


def _short(type_name: str) -> str:
    return type_name.rpartition(".")[2]
