"""Reads an OData `$metadata` document, of version 2, 3 or 4, into one small model."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from relnb.errors import SourceError

_MAX_DEPTH = 4
"""Of complex types within each other."""
_MAX_COLUMNS = 10_000
_SAP = "{http://www.sap.com/Protocols/SAPData}"


@dataclass(frozen=True)
class Property:
    type: str
    max_length: int | None = None


@dataclass(frozen=True)
class Navigation:
    """A way from the rows of one type to those of another."""

    name: str
    target: str
    many: bool = False
    contained: bool = False
    pairs: tuple[tuple[str, str], ...] = ()
    """Each own column with the target's column that it equals."""


@dataclass
class EntityType:
    """With everything it inherits. A member of a complex property is the column `a.b`."""

    name: str
    ancestors: tuple[str, ...] = ()
    key: tuple[str, ...] = ()
    properties: dict[str, Property] = field(default_factory=dict)
    navigations: list[Navigation] = field(default_factory=list)


@dataclass
class EntitySet:
    name: str
    type: EntityType
    bindings: dict[str, str] = field(default_factory=dict)
    """The entity set that each navigation leads to."""
    groups: bool = False
    lacks: set[str] = field(default_factory=set)
    """The query options that it is said not to take."""


@dataclass(frozen=True)
class Model:
    version: int
    types: dict[str, EntityType]
    sets: dict[str, EntitySet]
    associations_without_columns: int


def read_model(document: bytes) -> Model:
    try:
        root = ElementTree.fromstring(document, forbid_dtd=True)
    except DefusedXmlException:
        raise SourceError(
            "The $metadata declares a DTD or XML entities, which are refused."
        ) from None
    except ParseError, LookupError, ValueError:
        raise SourceError("The $metadata is cut off, or is not XML.") from None
    reader = _Reader(root)
    if not reader.schemas:
        raise SourceError("The answer is not an OData $metadata document.")
    return reader.model()


class _Reader:
    def __init__(self, root: Element) -> None:
        self.schemas = root.findall("{*}DataServices/{*}Schema")
        self._version = 4 if root.get("Version", "").startswith("4") else 2
        self._aliases = {
            schema.get("Alias"): schema.get("Namespace", "")
            for schema in self.schemas
            if schema.get("Alias")
        }
        self._named = {
            f"{schema.get('Namespace')}.{element.get('Name')}": element
            for schema in self.schemas
            for element in schema
            if _tag(element) in ("EntityType", "ComplexType", "EnumType", "TypeDefinition")
        }
        self._types = {
            name: self._entity_type(name)
            for name, element in self._named.items()
            if _tag(element) == "EntityType"
        }

    def model(self) -> Model:
        sets = {entity_set.name: entity_set for entity_set in self._entity_sets()}
        unconstrained = sum(not self._add_association(*each, sets) for each in self._associations())
        return Model(self._version, self._types, sets, unconstrained)

    def _full(self, name: str | None) -> str:
        prefix, _, own = (name or "").removeprefix("Collection(").removesuffix(")").rpartition(".")
        return f"{self._aliases.get(prefix, prefix)}.{own}"

    def _lineage(self, name: str) -> dict[str, Element]:
        """A type and its base types, the most basic first."""
        line: dict[str, Element] = {}
        while name in self._named and name not in line:
            line[name] = self._named[name]
            name = self._full(line[name].get("BaseType"))
        return dict(reversed(line.items()))

    def _entity_type(self, name: str) -> EntityType:
        lineage = self._lineage(name)
        entity = EntityType(name, tuple(lineage)[:-1])
        self._add_properties(entity.properties, name, "", 0)
        for element in lineage.values():
            key = element.findall("{*}Key/{*}PropertyRef")
            entity.key = tuple(_column(part.get("Name")) for part in key) or entity.key
            navigations = element.iterfind("{*}NavigationProperty[@Type]")
            entity.navigations += map(self._navigation, navigations)
        return entity

    def _add_properties(
        self, into: dict[str, Property], name: str, prefix: str, depth: int
    ) -> None:
        for holder in self._lineage(name).values():
            for element in holder.iterfind("{*}Property"):
                column, written = prefix + element.get("Name", ""), element.get("Type", "")
                if written.startswith("Collection(") or len(into) >= _MAX_COLUMNS:
                    continue
                named = self._named.get(self._full(written))
                if named is None or _tag(named) != "ComplexType":
                    if named is not None and _tag(named) == "TypeDefinition":
                        written = named.get("UnderlyingType", "")
                    into[column] = Property(written, _whole(element.get("MaxLength")))
                elif depth < _MAX_DEPTH:
                    self._add_properties(into, self._full(written), f"{column}.", depth + 1)

    def _navigation(self, element: Element) -> Navigation:
        return Navigation(
            name=element.get("Name", ""),
            target=self._full(element.get("Type")),
            many=element.get("Type", "").startswith("Collection("),
            contained=element.get("ContainsTarget") == "true",
            pairs=tuple(
                (_column(pair.get("Property")), _column(pair.get("ReferencedProperty")))
                for pair in element.iterfind("{*}ReferentialConstraint")
            ),
        )

    def _entity_sets(self) -> Iterator[EntitySet]:
        outside: dict[str, list[Element]] = {}
        for schema in self.schemas:
            for group in schema.iterfind("{*}Annotations"):
                holder, slash, member = group.get("Target", "").partition("/")
                outside.setdefault(self._full(holder) + slash + member, []).extend(group)
        for schema in self.schemas:
            for container in schema.iterfind("{*}EntityContainer"):
                target = f"{schema.get('Namespace')}.{container.get('Name')}"
                shared = [*container.iterfind("{*}Annotation"), *outside.get(target, ())]
                for element in container.iterfind("{*}EntitySet"):
                    if entity := self._types.get(self._full(element.get("EntityType"))):
                        entity_set = _entity_set(element, entity)
                        own = outside.get(f"{target}/{entity_set.name}", ())
                        for annotation in [*shared, *outside.get(entity.name, ()), *element, *own]:
                            _annotate(entity_set, annotation)
                        yield entity_set

    def _associations(self) -> Iterator[tuple[str, Element]]:
        for schema in self.schemas:
            for association in schema.iterfind("{*}Association"):
                yield f"{schema.get('Namespace')}.{association.get('Name')}", association

    def _add_association(self, name: str, element: Element, sets: dict[str, EntitySet]) -> bool:
        """Restate a constraint of version 2 as the navigation that version 4 would have."""
        dependent = element.find("{*}ReferentialConstraint/{*}Dependent")
        principal = element.find("{*}ReferentialConstraint/{*}Principal")
        if dependent is None or principal is None:
            return False
        types = {end.get("Role"): self._full(end.get("Type")) for end in element.iterfind("{*}End")}
        own, other = ([_column(part.get("Name")) for part in end] for end in (dependent, principal))
        target = types.get(principal.get("Role"), "")
        navigation = Navigation(name, target, pairs=tuple(zip(own, other, strict=False)))
        referring = types.get(dependent.get("Role"))
        for entity in self._types.values():
            if referring in (entity.name, *entity.ancestors):
                entity.navigations.append(navigation)
        for ends in self._association_sets.get(name, ()):
            if entity_set := sets.get(ends.get(dependent.get("Role"), "")):
                entity_set.bindings[name] = ends.get(principal.get("Role"), "")
        return True

    @cached_property
    def _association_sets(self) -> dict[str, list[dict[str | None, str]]]:
        found: dict[str, list[dict[str | None, str]]] = {}
        for schema in self.schemas:
            for element in schema.iterfind("{*}EntityContainer/{*}AssociationSet"):
                ends = {end.get("Role"): end.get("EntitySet", "") for end in element}
                found.setdefault(self._full(element.get("Association")), []).append(ends)
        return found


def _entity_set(element: Element, entity: EntityType) -> EntitySet:
    bindings = {
        binding.get("Path", ""): binding.get("Target", "").rpartition("/")[2]
        for binding in element.iterfind("{*}NavigationPropertyBinding")
    }
    lacks = {"count"} if element.get(f"{_SAP}countable") == "false" else set()
    return EntitySet(element.get("Name", ""), entity, bindings, lacks=lacks)


def _annotate(entity_set: EntitySet, annotation: Element) -> None:
    term = annotation.get("Term", "").rpartition(".")[2]
    if term in ("ApplySupported", "ApplySupportedDefaults"):
        entity_set.groups = annotation.get("Bool") != "false"
    elif term == "SkipSupported" and annotation.get("Bool") == "false":
        entity_set.lacks.add("skip")
    elif term.endswith("Restrictions"):
        options = {"Countable": "count", "Sortable": "orderby", "Filterable": "filter"}
        for value in annotation.iterfind("{*}Record/{*}PropertyValue[@Bool='false']"):
            entity_set.lacks.add(options.get(value.get("Property", ""), ""))


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _column(path: str | None) -> str:
    return (path or "").replace("/", ".")


def _whole(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() and len(text) < 12 else None
