"""Example data, and a rate-limited platform on loopback, to try relnb without an account."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from relnb.demo.server import platform

__all__ = ["files", "platform"]


def files() -> Path:
    """The folder of example CSV files, with its `relnb.toml`."""
    return Path(__file__).with_name("shop")


def __getattr__(name: str) -> Any:
    if name != "platform":
        raise AttributeError(f"module 'relnb.demo' has no attribute {name!r}")
    from relnb.demo.server import platform  # The server is imported on first use.

    return platform
