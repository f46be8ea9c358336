"""Reads the attention that the question and the answer pay, without the square of all tokens."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from xgame_torch import Observer, to_device

_SOFTMAX = (functional.softmax, torch.softmax, Tensor.softmax)


class Watching(TorchFunctionMode):
    """Shows each attention to an observer. It is found by its shape, in any family.

    Fused attention runs as it is, and only the rows to show are computed again with their weights.

    Args:
        asking: ``[documents, queries]``, on the CPU, true for the rows to show.
        reader: ``[documents, queries]`` weights of the rows that predict the answer.
        keys: how many tokens are attended to.
    """

    def __init__(self, observe: Observer, asking: Tensor, reader: Tensor, keys: int) -> None:
        super().__init__()
        self._observe, self._shape = observe, (*asking.shape, keys)
        self._first = int(asking.any(dim=0).int().argmax())
        self._asking, self._reader = asking[:, None, self._first :, None], reader[:, self._first :]

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        output = func(*args, **kwargs or {})
        if func is functional.scaled_dot_product_attention:
            rows = self._attended(*args, **kwargs or {})
        elif func in _SOFTMAX and (*output.shape[:1], *output.shape[2:]) == self._shape:
            rows = self._shown(output[:, :, self._first :])
        else:
            return output
        if rows is None:
            return output
        return torch.cat([output[:, :, : self._first], rows.to(output)], dim=2)

    def _shown(self, weights: Tensor) -> Tensor:
        """A row that only another document asks for gets no gradient here."""
        shown = weights.view_as(weights)
        self._observe(shown, self._reader)
        if self._asking.all():
            return shown
        return torch.where(to_device(self._asking, weights.device), shown, weights)

    def _attended(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        attn_mask: Tensor | None = None,
        dropout_p: float = 0.0,
        is_causal: bool = False,
        scale: float | None = None,
        enable_gqa: bool = False,
    ) -> Tensor | None:
        if query.ndim != 4 or (len(query), query.shape[2], key.shape[2]) != self._shape:
            return None

        def times(rows: Tensor, shared: Tensor) -> Tensor:
            """Several heads may share their keys and values."""
            grouped = rows.reshape(len(rows), shared.shape[1], -1, rows.shape[3]) @ shared
            return grouped.view(*rows.shape[:3], -1)

        scale = query.shape[3] ** -0.5 if scale is None else scale
        logits = times(query[:, :, self._first :] * scale, key.mT).float()
        if is_causal:
            attn_mask = logits.new_ones(logits.shape[2:], dtype=torch.bool).tril(self._first)
        elif attn_mask is not None and attn_mask.shape[-2] > 1:
            attn_mask = attn_mask[..., self._first :, :]
        if attn_mask is not None and attn_mask.dtype == torch.bool:
            attn_mask = torch.where(attn_mask, 0.0, torch.finfo(logits.dtype).min)
        weights = (logits if attn_mask is None else logits + attn_mask).softmax(dim=3)
        return times(self._shown(weights).to(value.dtype), value)
