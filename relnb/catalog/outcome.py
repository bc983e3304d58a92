"""What a load did, in names and counts."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Literal

from relnb.errors import CatalogError, suggestion
from relnb.model.wording import counted


@dataclass(frozen=True)
class LastLoad:
    started_at: str
    rows: int


@dataclass(frozen=True, kw_only=True)
class TableLoad:
    table: str
    mode: Literal["full", "incremental"]
    rows: int
    """The rows that the table now holds, before any security filter."""
    inserted: int
    updated: int = 0
    staged: bool
    started_at: str
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        done = "loaded in full"
        if self.mode == "incremental":
            done = f"incremental, {self.inserted:,} inserted, {self.updated:,} updated"
        held = f"{counted(self.rows, 'row')} {'staged' if self.staged else 'in memory'}"
        return "\n  ".join([f"{self.table}: {done}, {held}.", *self.notes])


@dataclass(frozen=True, repr=False)
class CatalogLoad:
    """One `TableLoad` a table, by name."""

    tables: tuple[TableLoad, ...]

    def __getitem__(self, name: str) -> TableLoad:
        loads = {load.table: load for load in self.tables}
        if name not in loads:
            raise CatalogError(f"No table {name!r} was loaded.{suggestion(name, loads)}")
        return loads[name]

    def __iter__(self) -> Iterator[TableLoad]:
        return iter(self.tables)

    def to_dict(self) -> dict[str, Any]:
        return {"tables": [asdict(load) | {"notes": list(load.notes)} for load in self.tables]}

    def __repr__(self) -> str:
        return "\n".join(map(str, self.tables))
