"""Two things that all torch code here needs. torch is imported only when they are called."""

from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import Tensor


def casting(precision: str, device: str) -> AbstractContextManager[Any]:
    """Forward passes inside this run in that precision, on that kind of device."""
    if precision == "fp32":
        return nullcontext()
    import torch

    return torch.autocast(device, {"bf16": torch.bfloat16, "fp16": torch.half}[precision])


def log_odds(logits: "Tensor", classes: Any) -> "Tensor":
    """``log(p / (1 - p))`` of one class for each row of ``[..., classes]`` torch logits."""
    import torch

    logits, index = logits.float(), torch.as_tensor(classes).to(logits.device, copy=True)[..., None]
    return logits.gather(-1, index)[..., 0] - logits.scatter(-1, index, -torch.inf).logsumexp(-1)
