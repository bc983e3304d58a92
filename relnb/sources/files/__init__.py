"""Folders and files as a source."""

from relnb.sources.files.folder import Files, open_file
from relnb.sources.files.options import FileOptions

__all__ = ["FileOptions", "Files", "open_file"]
