"""Where the cache is, how large it is and may be, and deleting it."""

import os
import re
from contextlib import suppress
from pathlib import Path

import platformdirs

from xgame._base.errors import UsageError

FORMAT = 1
_USUAL_LIMIT = "2GB"
_UNITS = {"kb": 10**3, "mb": 10**6, "gb": 10**9, "tb": 10**12}


def default_path() -> Path:
    folder = os.environ.get("XGAME_CACHE") or platformdirs.user_cache_dir("xgame")
    return Path(folder).expanduser() / f"cache-{FORMAT}.sqlite"


def limit() -> int:
    """In bytes."""
    given = os.environ.get("XGAME_CACHE_LIMIT") or _USUAL_LIMIT
    found = re.fullmatch(r"(\d{0,9}\.?\d{1,9}) ?([kmgt])b?", given.strip().lower())
    if found is None:
        raise UsageError(f"XGAME_CACHE_LIMIT takes a size such as 500MB or 20GB, not {given!r}.")
    return round(float(found[1]) * _UNITS[f"{found[2]}b"])


def in_words(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 10**9 else f"{size / 1e6:,.1f} MB"


def files(path: Path) -> list[Path]:
    """A database and SQLite's two files beside it."""
    return [Path(f"{path}{ending}") for ending in ("", "-wal", "-shm")]


def on_disk(path: Path) -> int:
    total = 0
    for each in files(path):
        with suppress(OSError):
            total += each.stat().st_size
    return total
