"""Tests relations and primary keys on every filled value, page by page."""

from relnb.verify.verifier import Verifier

__all__ = ["Verifier"]
