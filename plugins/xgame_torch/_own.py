"""A user's own module, with its tokenising function."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from xgame import Document, Tokens, UsageError
from xgame_torch._base import ModuleClassifier, Observer
from xgame_torch._offsets import recover_tokens
from xgame_torch._rows import Rows


class TorchClassifier(ModuleClassifier):
    """Wraps a module that maps ``[documents, tokens]`` ids to ``[documents, classes]`` logits.

    The module is never given padding, so it needs no mask; if its ``forward`` has an argument
    named ``attention_mask`` or ``lengths``, that is filled in. One output is read as the logit
    of the second of two labels.

    Args:
        model: the module. It is left as it was found.
        tokenize: ``tokenize(text)``, or ``tokenize(text, query)`` for pairs, returns a list of
            ids or ``(ids, character offsets)``.
        labels: the names of the classes.
        probabilities: the module ends in a softmax or a sigmoid.
        embedding: the layer that looks the ids up; by default the largest ``nn.Embedding``.
        max_length: keep only this many tokens. The text is cut at its end.
        mask_id: the token for ``:hide=mask``.
        dataset: the source to use when no data is given.
    """

    def __init__(
        self,
        model: nn.Module,
        tokenize: Callable[..., Any],
        labels: Sequence[str],
        *,
        probabilities: bool = False,
        embedding: nn.Module | None = None,
        max_length: int | None = None,
        mask_id: int | None = None,
        dataset: Any = None,
    ) -> None:
        if embedding is None:
            tables = [each for each in model.modules() if isinstance(each, nn.Embedding)]
            embedding = max(tables, key=lambda table: table.num_embeddings, default=None)
        super().__init__(model, embedding, labels)
        self.name, self.dataset, self.mask_id = type(model).__name__, dataset, mask_id
        self.pad_id = getattr(embedding, "padding_idx", None)
        self.blank_id = self.pad_id or 0
        self._tokenize, self._max_length = tokenize, max_length
        self._probabilities, self._first_call = probabilities, True
        self._takes = set(inspect.signature(model.forward).parameters)

    def tokenize(self, documents: Sequence[Document]) -> list[Tokens]:
        encode = lru_cache(maxsize=2**14)(self._encode)
        return [self._tokens(encode, each).cut_to(self._max_length) for each in documents]

    def _tokens(self, encode: Callable[..., Any], document: Document) -> Tokens:
        ids, offsets = encode(document.text, document.query)
        if offsets is None:
            return recover_tokens(lambda text: encode(text, document.query)[0], document.text)
        return Tokens(np.array(ids, np.int64), np.array(offsets, np.int64).reshape(len(ids), 2))

    def _encode(self, text: str, query: str | None) -> tuple[list[int], Any]:
        arguments = (text,) if query is None else (text, query)
        try:
            result = self._tokenize(*arguments)
        except TypeError as error:
            if query is None:
                raise
            raise UsageError(
                f"The data holds pairs, and the tokenising function of {self.name} does not take "
                "(text, query). Make it, or read texts alone with --query-column none."
            ) from error
        offsets = None
        if isinstance(result, Mapping):
            result = result["input_ids"]
        elif isinstance(result, tuple) and len(result) == 2 and np.ndim(result[0]):
            result, offsets = result
        return np.ravel(result.tolist() if hasattr(result, "tolist") else result).tolist(), offsets

    def run(self, rows: Rows, observe: Observer | None) -> Tensor:
        known = {"attention_mask": rows.mask, "lengths": rows.lengths.cpu()}
        output = self.model(rows.ids, **{k: v for k, v in known.items() if k in self._takes})
        output = getattr(output, "logits", output)
        logits: Tensor = output[0] if isinstance(output, tuple | list) else output
        logits = logits.reshape(len(rows.ids), -1)
        if self._probabilities:
            chances = torch.cat([1 - logits, logits], dim=1) if logits.shape[1] == 1 else logits
            return chances.clamp(min=torch.finfo(chances.dtype).tiny).log()
        if self._first_call and (logits >= 0).all() and (abs(logits.sum(dim=1) - 1) < 1e-6).all():
            raise UsageError(
                f"{self.name} returns probabilities, where logits are expected. Pass "
                "probabilities=True to TorchClassifier, or leave its softmax out."
            )
        self._first_call = False
        if logits.shape[1] == 1:
            return torch.cat([torch.zeros_like(logits), logits], dim=1)
        return logits

    def fingerprint(self) -> None:
        """The user's code bears on the predictions, and cannot be hashed."""
        return None
