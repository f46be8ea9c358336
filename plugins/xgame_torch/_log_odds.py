"""The number that is explained, as a torch function."""

from typing import Any

import torch
from torch import Tensor

from xgame_torch._devices import to_device


def log_odds(logits: Tensor, classes: Any) -> Tensor:
    """``log(p / (1 - p))`` of one class for each row of ``[..., classes]`` torch logits."""
    logits, index = logits.float(), to_device(classes, logits.device).clone()[..., None]
    return logits.gather(-1, index)[..., 0] - logits.scatter(-1, index, -torch.inf).logsumexp(-1)
