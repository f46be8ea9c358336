"""Undoes what a call changes in a model, its configuration, its tokenizer and the library."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from logging import NullHandler
from typing import Any

import numpy as np
import torch
from torch import nn
from transformers.utils import logging

from xgame_torch import LOCK


@contextmanager
def quietly() -> Iterator[None]:
    """Without the library's load reports and advice. Download progress still shows."""
    with LOCK:
        # Setting the verbosity would visit every logger of the process, which takes milliseconds.
        root, bars = logging.get_logger(), logging.is_progress_bar_enabled()
        handlers, propagate = root.handlers, root.propagate
        root.handlers, root.propagate = [NullHandler()], False
        logging._tqdm_active = False
        try:
            yield
        finally:
            root.handlers, root.propagate = handlers, propagate
            logging._tqdm_active = bars


@contextmanager
def restoring(tables: Iterable[dict[str, Any]]) -> Iterator[None]:
    """Give these dicts their present entries back afterwards."""
    with LOCK:
        before = [(table, dict(table)) for table in tables]
        try:
            yield
        finally:
            for table, entries in before:
                table.update(entries)
                for added in table.keys() - entries.keys():
                    del table[added]


@contextmanager
def using_tokenizer(tokenizer: Any) -> Iterator[None]:
    """A fast tokenizer keeps the truncation and padding of its last call, for all threads."""
    with quietly():
        if not getattr(tokenizer, "is_fast", False):
            yield
            return
        backend = tokenizer.backend_tokenizer
        truncation, padding = backend.truncation, backend.padding
        try:
            yield
        finally:
            backend.enable_truncation(**truncation) if truncation else backend.no_truncation()
            backend.enable_padding(**padding) if padding else backend.no_padding()


def sparse_modules(model: nn.Module) -> list[nn.Module]:
    """Those of BigBird's kind, which switch to full attention for good on one short input."""
    return [m for m in model.modules() if getattr(m, "attention_type", None) == "block_sparse"]


@contextmanager
def staying_sparse(modules: Sequence[Any]) -> Iterator[None]:
    """Undo the switch. Such a model also seeds numpy, and draws weights when it switches."""
    if not modules:
        yield
        return
    with quietly(), restoring(each._modules for each in modules), torch.random.fork_rng([]):
        state = np.random.get_state()
        try:
            yield
        finally:
            np.random.set_state(state)
            for each in modules:
                each.attention_type = "block_sparse"
