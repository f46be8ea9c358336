"""What all classifiers made of a torch module share: the TokenClassifier protocol."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from xgame import Document, Tokens
from xgame_torch._devices import device_of
from xgame_torch._fingerprint import fingerprint_of, weights_fingerprint_of
from xgame_torch._narrow import own_precision
from xgame_torch._onednn import onednn_layers
from xgame_torch._patches import fp32_head, frozen, injecting
from xgame_torch._rows import Rows
from xgame_torch._twins import twin_of

Observer = Callable[[Tensor, Tensor], None]


class ModuleClassifier(ABC):
    """A subclass says how to tokenise, and how to get logits from padded rows."""

    pad_id: int | None = None
    mask_id: int | None = None
    blank_id: int = 0
    """The lone token that stands for an input without any."""

    def __init__(
        self, model: nn.Module, embedding: nn.Module | None, labels: Sequence[str]
    ) -> None:
        self.model, self.embedding, self.labels = model, embedding, list(labels)
        self.offers: Collection[str] = () if embedding is None else ("gradients", "differentiable")
        weight = getattr(embedding, "weight", None)
        self._tables = [
            module
            for module in model.modules()
            if module is embedding or (isinstance(module, nn.Embedding) and module.weight is weight)
        ]

    @abstractmethod
    def tokenize(self, documents: Sequence[Document]) -> list[Tokens]:
        """Each document's tokens, truncated to the model's limit."""

    @abstractmethod
    def run(self, rows: Rows, observe: Observer | None) -> Tensor:
        """``[documents, classes]`` logits."""

    def batch_key(self, tokens: Tokens) -> Hashable:
        """By default only inputs of one length share a pass, so no padding can leak."""
        return len(tokens.ids), tuple(tokens.extras)

    def settings(self) -> Any:
        """JSON values for whatever bears on the predictions, beside the weights."""
        return None

    def predict(self, documents: Sequence[Document]) -> NDArray[np.float64]:
        """``[documents, classes]`` probabilities, one document at a time.

        xgame itself batches its calls of `forward`, and does not come through here.
        """
        with torch.no_grad():
            rows = [self.forward([tokens])[0].cpu().double() for tokens in self.tokenize(documents)]
        return np.array([row.softmax(0).numpy() for row in rows]).reshape(-1, len(self.labels))

    def embed(self, tokens: Sequence[Tokens]) -> Tensor:
        assert self.embedding is not None
        with frozen(self.embedding):
            ids = self.rows(tokens).ids
            if isinstance(self.embedding, nn.EmbeddingBag):
                return self.embedding.weight[ids]
            embeddings: Tensor = self.embedding(ids)
        return embeddings

    def forward(
        self,
        tokens: Sequence[Tokens],
        embeddings: Tensor | None = None,
        observe: Observer | None = None,
    ) -> Tensor:
        """``[documents, classes]`` logits, as `xgame.TokenClassifier.forward` describes."""
        rows = self.rows(tokens)
        with self.prepared(tokens, rows, embeddings):
            return self.run(rows, observe)

    @contextmanager
    def prepared(
        self, tokens: Sequence[Tokens], rows: Rows, embeddings: Tensor | None
    ) -> Iterator[None]:
        """The model, frozen, and reading these embeddings in place of its own."""
        if any(each.erased is not None for each in tokens):
            embeddings = self.embed(tokens) if embeddings is None else embeddings
            embeddings = embeddings * rows.mask[..., None].to(embeddings)
        with ExitStack() as stack:
            stack.enter_context(frozen(self.model))
            stack.enter_context(onednn_layers(self.model))
            stack.enter_context(fp32_head(self.model, len(self.labels), self.device))
            if embeddings is not None:
                stack.enter_context(injecting(self._tables, rows.ids, rows.real, embeddings))
            yield

    def rows(self, tokens: Sequence[Tokens]) -> Rows:
        return Rows.of(tokens, self.blank_id, self.device)

    @property
    def device(self) -> torch.device:
        return device_of(self.model if self.embedding is None else self.embedding)

    @property
    def own_precision(self) -> str | None:
        return own_precision(self.model)

    def twin(self, seed: int) -> Self:
        """A copy that has forgotten its training. The user's model is not touched."""
        return twin_of(self, self.model, seed)

    def fingerprint(self) -> str | None:
        """A hash of the module, the labels and the settings, if one can be trusted."""
        return fingerprint_of(self.model, [self.labels, self.settings()])

    def weights_fingerprint(self) -> str | None:
        return weights_fingerprint_of(self.model)
