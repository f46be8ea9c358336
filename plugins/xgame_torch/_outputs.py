"""From what a module returns to logits."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from xgame import UsageError

Scale = Literal["logits", "probabilities", "log-probabilities"]

_KEYS = ("logits", "logit", "probabilities", "probs", "log_probs", "scores", "output")
_SIGMOIDS = ("sigmoid", "special_expit", "hardsigmoid", "reciprocal")
_LOGARITHMS = ("log_sigmoid", "log_sigmoid_forward", "log_softmax")


def scores_in(
    output: Any, rows: int, classes: int, name: str, place: int | None
) -> tuple[Tensor, int]:
    """The ``[rows, classes]`` or ``[rows, 1]`` scores in a tensor, tuple, dict or object.

    It also gives their ``place`` among the parts. Once that is known, no other is taken.
    """
    output = getattr(output, "logits", output)
    if isinstance(output, Tensor):
        return output.reshape(rows, -1), 0
    if isinstance(output, Mapping):
        keys = [key for key in _KEYS if key in output][:1]
        parts = [output[key] for key in keys or output if "loss" not in str(key)]
    else:
        parts = list(output) if isinstance(output, tuple | list) else []
    tensors = [each for each in parts if isinstance(each, Tensor) and each.is_floating_point()]
    if len(tensors) > 1 and not tensors[0].ndim:
        del tensors[0]  # A loss.
    sizes = (rows * classes, rows) if classes == 2 else (rows * classes,)
    fitting = [i for i, each in enumerate(tensors) if each.numel() in sizes and place in (i, None)]
    if not fitting or (isinstance(output, Mapping) and len(fitting) > 1):
        raise UsageError(
            f"Cannot tell which part of the {type(output).__name__} that {name} returns holds "
            f"its scores for {classes} labels. Return the logits, or a dict with 'logits'."
        )
    return tensors[fitting[0]].reshape(rows, -1), fitting[0]


class _LastSquashing(TorchDispatchMode):
    """Keeps the result of the last sigmoid or softmax, however it was called."""

    operation = ""
    result: Tensor | None = None

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        name = func.overloadpacket.__name__.strip("_")
        if name in (*_SIGMOIDS, *_LOGARITHMS, "softmax"):
            first = result[0] if isinstance(result, tuple) else result
            self.operation, self.result = name, first.detach().float().flatten().clone()
        return result


def find_scale(scores: Tensor, again: Callable[[], Tensor], name: str) -> Scale:
    """What these scores are. Where their values cannot tell, the module runs ``again``, watched."""
    several = scores.shape[1] > 1
    in_range = bool(((scores >= 0) & (scores <= 1)).all())
    if in_range and several and (abs(scores.sum(dim=1) - 1) < 1e-6).all():
        return "probabilities"
    if not in_range and (several or not (scores <= 0).all()):
        return "logits"  # Log-probabilities of all classes are logits too.
    with torch.no_grad(), _LastSquashing() as last:  # type: ignore[no-untyped-call]
        scores = again().float()
    if last.result is None:
        return "logits"
    # A long result may be a gate's or an attention layer's, and near any value by chance.
    rounding = 2e-6 if len(last.result) <= 16 * scores.numel() else 0
    logged = last.operation in _LOGARITHMS
    results = last.result if logged or in_range else last.result.log()
    if not all((abs(results - each) <= rounding).any() for each in scores[:8, :8].flatten()):
        return "logits"
    if logged or not in_range:
        return "logits" if several else "log-probabilities"
    if several and last.operation in _SIGMOIDS:
        raise UsageError(
            f"{name} ends in a sigmoid for each of {scores.shape[1]} outputs, as a multi-label "
            "model does. Wrap it in a module that returns the one output to explain; or, if the "
            "largest output is its class, pass probabilities=True to TorchClassifier."
        )
    return "probabilities"


def as_logits(scores: Tensor, scale: Scale) -> Tensor:
    """One output stands for the second of two classes."""
    one = scores.shape[1] == 1
    if scale == "logits":
        return torch.cat([torch.zeros_like(scores), scores], dim=1) if one else scores
    if scale == "log-probabilities":
        chances = torch.cat([-scores.expm1(), scores.exp()], dim=1)
    else:
        chances = torch.cat([1 - scores, scores], dim=1) if one else scores
    return chances.clamp(min=torch.finfo(chances.dtype).tiny).log()
