"""Find which columns refer to which tables, and prove it on every filled value."""

from relnb.errors import RelnbError
from relnb.version import __version__

__all__ = ["RelnbError", "__version__"]
