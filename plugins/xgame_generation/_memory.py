"""How long a prompt may be, if a backward pass over it is to fit in memory."""

from bisect import bisect
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from xgame import Tokens
from xgame_generation._network import Exchange, Network
from xgame_torch import frozen

_LENGTHS = (8, 16, 24)
_SLACK = 1.4
"""For the gradients themselves, and for memory that is freed and cannot be used again."""
_QUESTION = 64
"""Tokens between the context and the answer."""


def _saved_bytes(network: Network, length: int) -> int:
    """What autograd keeps of one pass, beside the weights."""
    weights = {each.untyped_storage().data_ptr() for each in network.model.parameters()}
    saved: dict[int, torch.UntypedStorage] = {}

    def note(tensor: Tensor) -> None:
        saved[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()

    prompt = Tokens(np.zeros(length, np.int64), np.zeros((length, 2), np.int64))
    with frozen(network.model), torch.inference_mode(False), torch.enable_grad():
        embeddings = network.table(network.rows([prompt]).ids).detach().requires_grad_()
        with torch.autograd.graph.saved_tensors_hooks(note, lambda _: embeddings):
            network.steps([Exchange(prompt, (0,))], embeddings)
    return sum(storage.nbytes() for place, storage in saved.items() if place not in weights)


def backward_bytes(network: Network, answer: int) -> Callable[[int], float]:
    """By a prompt's length. All explainers share one pass, so it counts what any may record."""
    sizes = [_saved_bytes(network, length) for length in _LENGTHS]
    square, linear, _ = np.polyfit(_LENGTHS, sizes, 2).clip(min=0)
    config = network.config.get_text_config()
    layers, heads, width, words = (
        getattr(config, name, None) or 0
        for name in ("num_hidden_layers", "num_attention_heads", "hidden_size", "vocab_size")
    )
    linear += 4 * layers * (heads * (_QUESTION + answer) + width)
    return lambda n: (
        _SLACK * (square * (n + answer) ** 2 + linear * (n + answer) + 16 * answer * words)
    )


def longest_within(size: Callable[[int], float], room: int) -> int:
    """At least 1, since a limit of 0 would be none."""
    return max(1, bisect(range(2**30), float(room), key=size) - 1)
