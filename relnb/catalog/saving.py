"""Write the changes to a schema into its file, and leave the rest of the text as it is."""

import tomllib
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AoT, Table

from relnb.atomic import replacing
from relnb.catalog.editing import entries_of
from relnb.errors import ExportError, SchemaError
from relnb.model.declarations import Schema
from relnb.schema.native import read_native, relation_entries

_DOTTED = ("columns", "formulas")
"""Written a line each, as `formulas.name = …`."""


def save_changes(path: Path, before: Schema, after: Schema) -> None:
    """What someone else has changed in the file meanwhile stays too."""
    if path.suffix.lower() != ".toml":
        raise ExportError(f"A catalog is saved as TOML, and {path.name} is not named so.")
    try:
        text = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
        document = tomlkit.parse(text.replace("\r\n", "\n"))
        read_native(document.unwrap())
        _patch(document, {"connection": before.connection}, {"connection": after.connection})
        _patch_tables(document, before, after)
        _patch_relations(document, before, after)
        written = tomlkit.dumps(document).rstrip() + "\n"
        _require_whole(written, before, after)
        with replacing(path) as draft:
            draft.write_text(written, "utf-8", newline="\r\n" if "\r\n" in text else "\n")
    except OSError as error:
        raise ExportError(f"{path.name} cannot be written: {error.strerror}.") from None
    except TOMLKitError, UnicodeError, SchemaError, ValueError:
        raise ExportError(
            f"{path.name} is left as it is: it is no valid schema, or the changes do not fit its "
            "layout. Mend it, or save to a new file."
        ) from None


def _patch_tables(document: tomlkit.TOMLDocument, before: Schema, after: Schema) -> None:
    for name in dict.fromkeys([*before.tables, *after.tables]):
        old, new = before.tables.get(name), after.tables.get(name)
        if old == new:
            continue
        if "tables" not in document:
            document["tables"] = tomlkit.table(is_super_table=True)
        tables: Any = document["tables"]
        if new is None:
            if name in tables:
                remarks = _closing_remarks(tables[name])
                del tables[name]
                _keep(document, remarks)
        elif name in tables:
            with _above_closing_remarks(tables[name]):
                _patch(tables[name], entries_of(old), entries_of(new))
        else:
            tables[name] = _new_table(entries_of(new))


def _new_table(entries: Mapping[str, Any]) -> Table:
    table = tomlkit.table(is_super_table=False)
    _patch(table, {}, entries)
    table.add(tomlkit.nl())
    return table


def _patch(node: MutableMapping[str, Any], old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    for name in dict.fromkeys([*old, *new]):
        was, value, item = old.get(name), new.get(name), node.get(name)
        if was == value:
            continue
        if value is None:
            node.pop(name, None)
        elif isinstance(value, dict) and isinstance(item, MutableMapping):
            _patch(item, was if isinstance(was, dict) else {}, value)
        elif name == "sources" and isinstance(item, list) and item == was:
            _patch_sources(item, was, value)
        elif isinstance(value, dict) and name in _DOTTED and isinstance(node, Table):
            for inner, each in value.items():
                node.append(tomlkit.key([name, inner]), _inline(each))
        else:
            node[name] = _inline(value)


def _patch_sources(items: list[Any], old: list[Any], new: list[Any]) -> None:
    """Source by source, since each may have a comment beside it."""
    if len(new) < len(old):
        for place in [p for p, source in enumerate(old) if source not in new][::-1]:
            del items[place]
        old = [source for source in old if source in new]
    del items[len(new) :]
    for item, was, source in zip(items, old, new, strict=False):
        _patch(item, was, source)
    for source in new[len(items) :]:
        items.append(source if isinstance(items, AoT) else _inline(source))


def _inline(value: Any) -> Any:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({name: _inline(each) for name, each in value.items()})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array.multiline(any(isinstance(each, dict) for each in value))
    return value


def _patch_relations(document: tomlkit.TOMLDocument, before: Schema, after: Schema) -> None:
    gone = [relation for relation in before.relations if relation not in after.relations]
    written = read_native({"relations": document.unwrap().get("relations", [])}).relations
    items: Any = document.get("relations")
    for place in [place for place, relation in enumerate(written) if relation in gone][::-1]:
        remarks = _closing_remarks(items[place])
        del items[place]
        _keep(items[place - 1] if place and isinstance(items, AoT) else document, remarks)
    if isinstance(items, AoT) and not items:
        del document["relations"]
    for relation in after.relations:
        if relation not in before.relations and relation not in written:
            if not document.get("relations"):
                document["relations"] = tomlkit.aot()
            items = document["relations"]
            entries = relation_entries(relation)
            table = _new_table(entries)
            items.append(table if isinstance(items, AoT) else _inline(entries))


@contextmanager
def _above_closing_remarks(table: Any) -> Iterator[None]:
    """New entries would otherwise land below the comments that introduce the next table."""
    body = table.value.body if isinstance(table, Table) else []
    closing = []
    while body and body[-1][0] is None:
        closing.append(body.pop())
    yield
    body.extend(closing[::-1])


def _closing_remarks(table: Any) -> list[str]:
    """The comments at the end of a table, which belong to whatever comes next."""
    remarks = []
    for line in reversed(table.as_string().splitlines() if isinstance(table, Table) else []):
        if line.strip() and not line.lstrip().startswith("#"):
            break
        remarks += [line.strip().removeprefix("#").strip()] if line.strip() else []
    return remarks[::-1]


def _keep(node: Any, remarks: list[str]) -> None:
    for remark in remarks:
        node.add(tomlkit.comment(remark))


def _require_whole(text: str, before: Schema, after: Schema) -> None:
    """Read the new text back, before it takes the place of the user's."""
    saved = read_native(tomllib.loads(text))
    for name in {*before.tables, *after.tables}:
        old, new = (entries_of(schema.tables.get(name)) for schema in (before, after))
        if not _holds(entries_of(saved.tables.get(name)), old, new):
            raise ValueError(name)


def _holds(saved: Any, old: Any, new: Any) -> bool:
    if old == new or saved == new:
        return True
    parts = [part or {} for part in (saved, old, new)]
    if not all(isinstance(part, dict) for part in parts):
        return False
    return all(_holds(*(part.get(name) for part in parts)) for name in {*parts[1], *parts[2]})
