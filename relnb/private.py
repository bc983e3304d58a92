"""Where relnb keeps what only its user may read."""

import os
from pathlib import Path

import platformdirs


def cache_folder(chosen: str | None) -> Path:
    """The folder of cached pages and call counts. It may not exist yet."""
    if chosen:
        return Path(chosen).expanduser()
    if home := os.environ.get("RELNB_HOME"):
        return Path(home, "cache")
    return platformdirs.user_cache_path("relnb")


def token_folder() -> Path:
    """The folder of stored sign-ins, which clearing a cache must not lose. It may not exist yet."""
    if home := os.environ.get("RELNB_HOME"):
        return Path(home, "tokens")
    return platformdirs.user_data_path("relnb") / "tokens"


def create_private(path: Path) -> None:
    """Make sure that a file exists, and that only its owner can read it."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(mode=0o600)
    path.chmod(0o600)
