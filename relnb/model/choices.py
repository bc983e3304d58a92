"""What the user has decided in an analysis, on top of the source and the schema file."""

from dataclasses import dataclass

from relnb.model.declarations import Relation, Table


@dataclass(frozen=True, kw_only=True)
class Choices:
    statements: tuple[Relation, ...] = ()
    accepted: tuple[Relation, ...] = ()
    """Candidates that stay in the report whatever their score."""
    dismissed: tuple[str, ...] = ()
    chosen: tuple[str, ...] | None = None
    """The ids of the relations to test; None for all."""
    from_sql: tuple[Relation, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Proposals:
    """What discovery made of the data: tables with found keys or parts, and candidates."""

    tables: tuple[Table, ...] = ()
    candidates: tuple[Relation, ...] = ()
