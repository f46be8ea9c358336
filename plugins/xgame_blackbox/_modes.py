"""Some libraries switch their torch modules to evaluation mode when they predict, and not back."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Any

_LOCK = RLock()


@contextmanager
def keeping_modes(holder: Any) -> Iterator[None]:
    """Restore the training mode of the torch modules that this object is, or has as attributes."""
    parts = (holder, *getattr(holder, "__dict__", {}).values())
    roots = [part for part in parts if hasattr(type(part), "named_modules")]
    if not roots:
        yield
        return
    with _LOCK:
        modes = [(each, each.training) for root in roots for each in root.modules()]
        try:
            yield
        finally:
            for module, training in modes:
                module.training = training
