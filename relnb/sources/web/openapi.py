"""Finds the tables in an OpenAPI 3 or Swagger 2 document: each GET that gives a list of objects."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import yaml

from relnb.errors import SchemaError
from relnb.model.declarations import Columns, ColumnType, Relation, Skipped
from relnb.sources.records import VALUE, Shape
from relnb.sources.web.endpoint import ROW_MEMBERS, Description, Resource
from relnb.sources.web.values import whole_number

Node = dict[str, Any]

_MAX_DEPTH = 2
"""Of objects and lists within a row."""
_MAX_STEPS = 2_000_000
_MAX_NESTING = 200
_PAGE = re.compile(r"page(_?(number|num|no|index))?|page\[number\]", re.IGNORECASE)
_OFFSET = re.compile(r"offset|skip|start(_?(at|index))?|page\[offset\]", re.IGNORECASE)
_CURSOR = re.compile(r".*(cursor|page_?token|next_?token|continuation).*|after", re.IGNORECASE)
_SIZE = re.compile(r"limit|per_?page|page_?size|size|max_?results|page\[(size|limit)\]", re.I)
_NEXT = re.compile(r"(.*\.)?(next.*|end_?cursor|cursor|after)", re.IGNORECASE)
_NEXT_URL = re.compile(r"links\.next.*|(.*\.)?next_?(page_?)?(url|link|uri)", re.IGNORECASE)
_TOTAL = re.compile(r"(.*\.)?(total(_?(count|items|results))?|item_?count)", re.IGNORECASE)
_FORMATS: dict[str, ColumnType] = {"uuid": "guid"}
_TYPES: dict[str, ColumnType] = {
    "integer": "integer",
    "number": "number",
    "string": "text",
    "boolean": "boolean",
}


def read_openapi(document: bytes) -> Description:
    root = _parse(document)
    if not isinstance(root, dict) or not isinstance(root.get("paths"), dict):
        raise SchemaError("The OpenAPI document has no paths.")
    try:
        return _Reader(root).description()
    except AttributeError, TypeError, KeyError, RecursionError:
        raise SchemaError("The OpenAPI document is not laid out as the standard says.") from None


def _parse(document: bytes) -> object:
    try:
        if document.lstrip(b"\xef\xbb\xbf \r\n\t").startswith(b"{"):
            return msgspec.json.decode(document.removeprefix(b"\xef\xbb\xbf"))
        # This loader leaves every value as text, so that no odd example can fail it.
        loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
        _refuse_deep_nesting(yaml.parse(document, loader))
        return yaml.load(document, loader)
    except ValueError, RecursionError, yaml.YAMLError:
        raise SchemaError("The OpenAPI document is neither valid JSON nor valid YAML.") from None


def _refuse_deep_nesting(events: Iterator[yaml.Event]) -> None:
    """The fast loader would overflow the stack."""
    depth = 0
    for event in events:
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > _MAX_NESTING:
            raise RecursionError


class _Reader:
    def __init__(self, root: Node) -> None:
        self._root = root
        self._steps = 0
        items = ((path, self._resolve(item)) for path, item in root["paths"].items())
        self._paths = {path: item for path, item in items if "get" in item}

    def description(self) -> Description:
        resources: dict[str, Resource] = {}
        skipped = []
        shared = _shared_prefix([path for path in self._paths if "{" not in path])
        names = {path: _name(path.removeprefix(shared)) for path in self._paths if "{" not in path}
        for path, name in names.items():
            found = self._resource(path)
            if isinstance(found, Resource):
                resources[name] = found
            else:
                skipped.append(Skipped(path, found))
        tables = {path.rstrip("/"): name for path, name in names.items() if name in resources}
        relations = dict.fromkeys(self._links(tables, resources))
        return Description(resources, tuple(map(_relation, relations)), tuple(skipped))

    def _resolve(self, node: Any) -> Node:
        """Follow references within the document."""
        for _ in range(_MAX_NESTING):
            if not isinstance(node, dict) or not isinstance(node.get("$ref"), str):
                break
            pointer, node = node["$ref"], self._root
            for part in pointer.split("/")[1:] if pointer.startswith("#/") else [pointer]:
                node = node.get(part.replace("~1", "/").replace("~0", "~"), {})
        self._steps += 1
        if self._steps > _MAX_STEPS:
            raise SchemaError("The OpenAPI document's schemas are too many, or too entangled.")
        return node if isinstance(node, dict) else {}

    def _schema(self, node: Any, depth: int = 0) -> Node:
        """A schema with its alternatives and parts merged in."""
        schema = self._resolve(node)
        parts = [part for word in ("allOf", "oneOf", "anyOf") for part in schema.get(word, ())]
        for part in (self._schema(part, depth + 1) for part in parts if depth < 5):
            properties = {**part.get("properties", {}), **schema.get("properties", {})}
            schema = {**part, **schema, "properties": properties}
        return schema

    def _members(self, schema: Node) -> dict[str, Node]:
        return {name: self._schema(each) for name, each in schema.get("properties", {}).items()}

    def _response(self, path: str) -> Node:
        return self._resolve(self._paths[path]["get"].get("responses", {}).get("200"))

    def _parameters(self, path: str) -> dict[str, Node]:
        item = self._paths[path]
        given = map(
            self._resolve, [*item.get("parameters", ()), *item["get"].get("parameters", ())]
        )
        return {each["name"]: each for each in given if each.get("in") == "query"}

    def _resource(self, path: str) -> Resource | str:
        """The table at a path, or why there is none."""
        response, parameters = self._response(path), self._parameters(path)
        media = [each for kind, each in response.get("content", {}).items() if "json" in kind]
        body = self._schema((media[0] if media else response).get("schema"))
        member, row = self._rows(path, body)
        if not row:
            return "it gives no list of objects"
        paging = self._paging(parameters, body, response)
        needed = [
            name for name, each in parameters.items() if each.get("required") in (True, "true")
        ]
        if needed := [
            n for n in needed if n not in (paging.get("param"), paging.get("size_param"))
        ]:
            return f"it needs {', '.join(needed)}"
        types: dict[str, ColumnType] = {}
        shape = self._shape(row, Shape(), types, "", 0)
        key = self._key(path, shape)
        endpoint = {"path": path, "rows": member, **paging, **self._look_up(parameters, shape, key)}
        return Resource(endpoint, key, shape, types)

    def _rows(self, path: str, body: Node) -> tuple[str | None, Node]:
        """The member that holds the rows, and the schema of a row."""
        holders = {None: body} if "items" in body else self._members(body)
        rows = {name: self._schema(each.get("items")) for name, each in holders.items()}
        rows = {name: row for name, row in rows.items() if row.get("properties")}
        usual = (_plain(path.rstrip("/").rpartition("/")[2]), *ROW_MEMBERS)
        named = [name for name in rows if _plain(name or "") in usual]
        chosen = named or (list(rows) if len(rows) == 1 else [])
        return (chosen[0], rows[chosen[0]]) if chosen else (None, {})

    def _shape(
        self, schema: Node, shape: Shape, types: dict[str, ColumnType], prefix: str, depth: int
    ) -> Shape:
        for name, member in self._members(schema).items():
            if "items" in member:
                if depth < _MAX_DEPTH and not prefix:
                    inner = self._shape(self._schema(member["items"]), Shape(), {}, "", depth + 1)
                    shape.lists[name] = inner if inner.columns else Shape({VALUE: None})
            elif member.get("properties"):
                if depth < _MAX_DEPTH:
                    self._shape(member, shape, types, f"{prefix}{name}.", depth + 1)
            else:
                shape.columns[prefix + name] = None
                types[prefix + name] = _column_type(member)
        return shape

    def _key(self, path: str, shape: Shape) -> Columns:
        """The column by which the path of one row names it."""
        columns = {_plain(column): column for column in shape.columns if "." not in column}
        for other in self._paths:
            if match := re.fullmatch(re.escape(path.rstrip("/")) + r"/\{([^}]+)\}/?", other):
                name = _plain(match[1])
                column = columns.get(name) or (columns.get("id") if name.endswith("id") else None)
                return (column,) if column else ()
        return ()

    def _paging(self, parameters: dict[str, Node], body: Node, response: Node) -> Node:
        around = self._envelope(body)
        headers = list(response.get("headers", ()))
        cursor, following = _first(_CURSOR, parameters), _first(_NEXT, around)
        uris = [name for name in around if around[name].get("format") in ("uri", "url")]
        found: Node = {"paging": "single"}
        if url := _first(_NEXT, uris) or _first(_NEXT_URL, around):
            found = {"paging": "url", "next": url}
        elif "link" in map(str.lower, headers):
            found = {"paging": "link"}
        elif cursor and following:
            found = {"paging": "cursor", "next": following, "param": cursor}
        elif cursor and (header := _first(_CURSOR, headers)):
            found = {"paging": "header", "next": header, "param": cursor}
        elif page := _first(_PAGE, parameters):
            least = self._schema(parameters[page].get("schema", parameters[page]))
            from_zero = "0" in (str(least.get("minimum")), str(least.get("default")))
            found = {"paging": "page", "param": page, "first_page": 0 if from_zero else 1}
        elif offset := _first(_OFFSET, parameters):
            found = {"paging": "offset", "param": offset}
        elif cursor:
            found = {"paging": "cursor", "next": "next", "param": cursor}
        if size := _first(_SIZE, parameters):
            most = self._schema(parameters[size].get("schema", parameters[size])).get("maximum")
            found |= {"size_param": size, "size": whole_number(most) or None}
        return found | {"total": _first(_TOTAL, around)}

    def _envelope(self, body: Node) -> dict[str, Node]:
        """The members around the rows, two levels deep."""
        found: dict[str, Node] = {}
        for name, member in self._members(body).items():
            inner = {f"{name}.{own}": each for own, each in self._members(member).items()}
            found |= inner or {name: member}
        return found

    def _look_up(self, parameters: dict[str, Node], shape: Shape, key: Columns) -> Node:
        """A parameter that takes a list of keys, or else those that take one value of a column."""
        for column in key:
            for name, parameter in parameters.items():
                if _plain(name) in (f"{_plain(column)}in", f"{_plain(column)}s", "ids"):
                    is_array = "items" in self._schema(parameter.get("schema", parameter))
                    exploded = (
                        str(parameter.get("explode", "schema" in parameter)).lower() == "true"
                    )
                    repeat = ["look_up"] if is_array and exploded else []
                    return {"look_up": {column: name}, "look_up_batch": 40, "repeat": repeat}
        return {"look_up": {name: name for name in parameters if name in shape.columns}}

    def _links(
        self, tables: dict[str, str], resources: dict[str, Resource]
    ) -> Iterator[tuple[str, str, str, str]]:
        """A link from a member of one row to the path of another row states a relation."""
        holders = {path: tables.get(re.sub(r"/\{[^}]+\}/?$", "", path)) for path in self._paths}
        by_operation = {
            item["get"].get("operationId"): holders[path]
            for path, item in self._paths.items()
            if "{" in path
        }
        for path, table in holders.items():
            for link in map(self._resolve, self._response(path).get("links", {}).values()):
                target = by_operation.get(link.get("operationId", ""))
                values = list(link.get("parameters", {}).values())
                if table and target and len(values) == 1 and resources[target].key:
                    column = str(values[0]).removeprefix("$response.body#/").replace("/", ".")
                    is_own_key = (table, (column,)) == (target, resources[target].key)
                    if column in resources[table].shape.columns and not is_own_key:
                        yield table, column, target, resources[target].key[0]


def _relation(link: tuple[str, str, str, str]) -> Relation:
    table, column, ref_table, ref_column = link
    return Relation(
        table=table,
        columns=(column,),
        ref_table=ref_table,
        ref_columns=(ref_column,),
        origin="platform",
    )


def _column_type(schema: Node) -> ColumnType:
    return _FORMATS.get(str(schema.get("format"))) or _TYPES.get(str(schema.get("type")), "other")


def _first(pattern: re.Pattern[str], names: Iterable[str]) -> str | None:
    return next(filter(pattern.fullmatch, names), None)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _shared_prefix(paths: list[str]) -> str:
    folders = [posixpath.dirname("/" + path.strip("/")) for path in paths]
    return posixpath.commonpath(folders or ["/"])


def _name(path: str) -> str:
    return path.strip("/").removesuffix(".json")
