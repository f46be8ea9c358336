"""cuDNN's convolutions and recurrent layers round fp32 to 10 bits, unless they are told not to."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

_COUNTING = threading.Lock()
_users: list[None] = []
_undo = ExitStack()


def _turn_off() -> None:
    cudnn: Any = torch.backends.cudnn
    try:
        settings: list[tuple[Any, str, Any]] = [(cudnn, "allow_tf32", False)] * cudnn.allow_tf32
    except RuntimeError:  # The user has set it by operation, and torch refuses a mix of both ways.
        settings = [(each, "fp32_precision", "ieee") for each in (cudnn.conv, cudnn.rnn)]
    for holder, name, value in settings:
        _undo.callback(setattr, holder, name, getattr(holder, name))
        setattr(holder, name, value)


@contextmanager
def without_tf32() -> Iterator[None]:
    """The setting is the process's, so the last thread to leave restores it."""
    with _COUNTING:
        if not _users:
            _turn_off()
        _users.append(None)
    try:
        yield
    finally:
        with _COUNTING:
            _users.pop()
            if not _users:
                _undo.close()
