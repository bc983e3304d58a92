"""Example data, and a rate-limited platform on loopback, to try relnb without an account."""

from pathlib import Path

lazy from relnb.demo.server import platform

__all__ = ["files", "platform"]


def files() -> Path:
    """The folder of example CSV files, with its `relnb.toml`."""
    return Path(__file__).with_name("shop")
