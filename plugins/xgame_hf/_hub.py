"""Working without the Hugging Face Hub, whose library keeps trying for half a minute per file."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

_PATIENCE = 10
_LOCK = threading.RLock()
"""Held while the library's offline switch is ours. A plugin takes its own locks before it."""


@lru_cache(maxsize=1)
def _answers(minute: int) -> bool:
    """Asked once a minute."""
    from huggingface_hub import constants, get_session

    try:
        get_session().head(constants.ENDPOINT, timeout=_PATIENCE)
    except Exception:  # The kinds of error differ between the library's versions.
        return False
    return True


@contextmanager
def hub_or_cache(name: str) -> Iterator[bool]:
    """Load a Hub id or a folder inside this. If it yields True, only downloaded files are used."""
    from huggingface_hub import constants

    with _LOCK:
        before, remote = constants.HF_HUB_OFFLINE, not Path(name).exists()
        cut_off = remote and (before or not _answers(int(time.monotonic() // 60)))
        constants.HF_HUB_OFFLINE = before or cut_off
        try:
            yield cut_off
        finally:
            constants.HF_HUB_OFFLINE = before
