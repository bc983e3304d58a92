"""Column lineage of SQL: where each column comes from, and what it affects."""

from relnb.lineage.result import Lineage
from relnb.lineage.tracing import trace_lineage

__all__ = ["Lineage", "trace_lineage"]
