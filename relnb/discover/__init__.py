"""Finding the keys, relations and alike tables that nobody declared."""

STRONG = 0.5
"""Candidates with a lower score stay out of the report."""
