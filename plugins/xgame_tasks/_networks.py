"""What the tasks on a Hugging Face model share. The model is probed as a classifier is."""

import copy
from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Generic, Self, TypeVar

import torch
from torch import Tensor

from xgame import Document, Tokens, UsageError
from xgame.toolkit import digest
from xgame_hf import Transformer, tokenize
from xgame_torch import LOCK, Observer, Rows, Tap

N = TypeVar("N", bound=Transformer)


class NetworkTask(Generic[N]):
    """The parts of `xgame.TokenTask`, and the abilities, that are its network's."""

    offers: Collection[str] = ()

    def __init__(self, network: N, details: dict[str, Any]) -> None:
        self.network, self.details = network, details
        self.name, self.depth = network.name, network.depth
        self.pad_id, self.mask_id = network.pad_id, network.mask_id
        self.offers = [*self.offers, *network.offers]
        self._tapped = False

    @property
    def device(self) -> torch.device:
        return self.network.device

    @property
    def own_precision(self) -> str | None:
        return self.network.own_precision

    def embed(self, tokens: Sequence[Tokens]) -> Tensor:
        return self.network.embed(tokens)

    def batch_key(self, tokens: Tokens) -> Hashable:
        return self.network.batch_key(tokens)

    @contextmanager
    def tapping(self, tap: Tap) -> Iterator[None]:
        with LOCK, self.network.tapping(tap):
            before, self._tapped = self._tapped, True
            try:
                yield
            finally:
                self._tapped = before

    def twin(self, seed: int) -> Self:
        other = copy.copy(self)
        other.network = self.network.twin(seed)
        return other

    def fingerprint(self) -> str | None:
        own = self.network.fingerprint()
        return own and f"{digest(own, type(self).__name__, self.details):016x}"

    def weights_fingerprint(self) -> str | None:
        return self.network.weights_fingerprint()


class TokenHead(Transformer):
    """A model with logits at each token: those of tags, or of an answer's start and end."""

    def __init__(
        self, model: Any, tokenizer: Any, labels: Sequence[str], outputs: Sequence[str]
    ) -> None:
        super().__init__(model, tokenizer, labels)
        self._outputs = outputs
        self.probe()

    def tokenize(self, documents: Sequence[Document]) -> list[Tokens]:
        return tokenize(self.tokenizer, [Document(each.text) for each in documents], self.limit)

    def plain(self, document: Document) -> None:
        return None

    def run(self, rows: Rows, observe: Observer | None) -> Tensor:
        """For the probes: the mean of each row's logits."""
        total = (self._logits(rows, observe) * rows.real[..., None]).sum(1)
        return total / rows.lengths[:, None]

    def _logits(self, rows: Rows, observe: Observer | None) -> Tensor:
        output = self.watched(rows, observe)
        parts: list[Any] = [getattr(output, name, None) for name in self._outputs]
        if not any(each is None for each in parts):
            logits = torch.stack(parts, -1) if len(parts) > 1 else parts[0]
            if logits.ndim == 3 and logits.shape[2] == len(self.labels):
                return logits[:, : rows.ids.shape[1]]
        raise UsageError(
            f"{self.name} gives no {' and '.join(self._outputs)} for each token. Check --task, or "
            "wrap the model in a function."
        )

    def logits(
        self,
        tokens: Sequence[Tokens],
        embeddings: Tensor | None = None,
        observe: Observer | None = None,
        readers: Tensor | None = None,
    ) -> Tensor:
        """``[rows, tokens, labels]``. Attention is read from the ``[rows, tokens]`` readers."""

        def show(weights: Tensor, _: Tensor) -> None:
            assert observe is not None
            assert readers is not None
            observe(weights, readers)

        rows = self.rows(tokens)
        with self.prepared(tokens, rows, embeddings):
            return self._logits(rows, observe and show).float()


def log_shares(logits: Tensor, chosen: Tensor) -> tuple[Tensor, Tensor]:
    """``log p`` and ``log(1 - p)`` of the chosen index of the last axis, without saturating."""
    every = logits.log_softmax(-1)
    others = every.scatter(-1, chosen[..., None], -1e4).logsumexp(-1)
    return every.gather(-1, chosen[..., None])[..., 0], others
