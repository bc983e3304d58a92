"""Frozen values shared by every other part. Nothing here reads or writes."""
