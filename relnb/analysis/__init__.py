"""The one object that users hold."""

from relnb.analysis.analysis import Analysis, check

__all__ = ["Analysis", "check"]
