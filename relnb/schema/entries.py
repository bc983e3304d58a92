"""Take typed entries out of a parsed document, with errors that say where and what."""

from collections.abc import Collection, Mapping
from typing import Any

from relnb.errors import SchemaError, suggestion
from relnb.model.declarations import Columns

_EXPECTED: dict[type, str] = {str: "text", bool: "true or false", int: "a whole number"}


class Entries:
    """One mapping of a document. `place` names it in errors, such as `relation 2`."""

    def __init__(self, given: object, place: str) -> None:
        if not isinstance(given, Mapping):
            raise SchemaError(f"In {place}, names with values were expected.")
        self.given: Mapping[str, Any] = given
        self.place = place

    def __contains__(self, name: str) -> bool:
        return self.given.get(name) is not None

    def error(self, message: str) -> SchemaError:
        return SchemaError(f"In {self.place}, {message}")

    def allow_only(self, known: Collection[str]) -> None:
        for name in self.given:
            if name not in known:
                hint = suggestion(str(name), known) or f" Known are: {', '.join(known)}."
                raise self.error(f"the entry {name!r} is unknown.{hint}")

    def require(self, *names: str) -> None:
        for name in names:
            if self.given.get(name) in (None, "", [], ()):
                raise self.error(f"the entry {name!r} is missing or empty.")

    def optional[T](self, name: str, expected: type[T]) -> T | None:
        value = self.given.get(name)
        if value is None:
            return None
        # To Python, True is a whole number.
        if not isinstance(value, expected) or (expected is int and isinstance(value, bool)):
            raise self.error(f"{name!r} must be {_EXPECTED[expected]}.")
        return value

    def text(self, name: str) -> str:
        self.require(name)
        return self.optional(name, str) or ""

    def texts(self, name: str) -> tuple[str, ...]:
        """A list of texts, of which a single one may be given without the list."""
        value = self.given[name] if name in self else ()
        values = (value,) if isinstance(value, str) else value
        if not isinstance(values, list | tuple) or not all(isinstance(v, str) for v in values):
            raise self.error(f"{name!r} must be text in quotes, or a list of such texts.")
        return tuple(values)

    def columns(self, name: str) -> Columns:
        columns = self.texts(name)
        if "" in columns:
            raise self.error(f"{name!r} holds an empty name.")
        return columns

    def section(self, name: str) -> Entries:
        return Entries(self.given[name] if name in self else {}, f"{name!r} of {self.place}")

    def sequence(self, name: str) -> list[Any]:
        value = self.given[name] if name in self else []
        if not isinstance(value, list | tuple):
            raise self.error(f"{name!r} must be a list.")
        return list(value)

    def sections(self, name: str) -> list[Entries]:
        return [
            Entries(item, f"item {number} of {name!r} in {self.place}")
            for number, item in enumerate(self.sequence(name), 1)
        ]

    def pair_up(self, columns: Columns, ref_columns: Columns) -> None:
        if len(columns) != len(ref_columns):
            raise self.error(
                f"the columns ({', '.join(columns)}) and the referenced columns "
                f"({', '.join(ref_columns)}) differ in number. They are paired in order, "
                "so both lists must be equally long."
            )
