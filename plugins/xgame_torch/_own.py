"""A user's own module, with its tokenising function."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from xgame import Document, Tokens, UsageError
from xgame.toolkit import out_of_memory
from xgame_torch._arguments import Encoding, Forward
from xgame_torch._base import ModuleClassifier, Observer
from xgame_torch._offsets import check_order, recover_tokens, seen_part
from xgame_torch._outputs import Scale, as_logits, find_scale, scores_in
from xgame_torch._padding import REAL, Padding, missing, refill
from xgame_torch._patches import LOCK, frozen, unwrapped
from xgame_torch._rows import Rows
from xgame_torch._seeds import seeded

_LONGEST_LEAST = 64
"""A module that fails on fewer tokens than this is tried on more."""


class TorchClassifier(ModuleClassifier):
    """Wraps a module that maps ``[documents, tokens]`` ids to ``[documents, classes]`` scores.

    The module gets what the tokenising function returns, and only inputs of one length share a
    batch, so it needs no mask. One output is read as the score of the second of two labels.

    Args:
        model: the module. It is left as it was found.
        tokenize: ``tokenize(text)``, or ``tokenize(text, query)`` for pairs, returns a list of
            ids, a dict of the arguments of ``forward``, or ``(ids, character offsets)``.
        labels: the names of the classes.
        probabilities: the module returns probabilities. A final sigmoid or softmax is found
            without this.
        embedding: the layer that looks the ids up; by default the largest ``nn.Embedding``, or
            else ``nn.EmbeddingBag``.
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
        model = unwrapped(model)
        table = _largest_table(model) if embedding is None else unwrapped(embedding)
        super().__init__(model, table, labels)
        self.name, self.dataset, self.mask_id = type(model).__name__, dataset, mask_id
        self.pad_id = getattr(table, "padding_idx", None)
        self.blank_id = self.pad_id or 0
        self._tokenize, self._max_length, self._forward = tokenize, max_length, Forward(model)
        self._scale: Scale | None = "probabilities" if probabilities else None
        self._calls = 0
        self._place: int | None = None
        if embedding is None and isinstance(table, nn.EmbeddingBag) and not self._reads_the_ids():
            self.offers = ()

    def _reads_the_ids(self) -> bool:
        """A bag is often given other ids than the module is, such as those of n-grams."""
        rows = self.rows(tokens := [Tokens(np.arange(3) % 2, np.zeros((3, 2), np.int64))])
        with suppress(Exception), torch.no_grad(), seeded(0):
            with self.prepared(tokens, rows, self.embed(tokens)):
                self._forward.call(self.model, rows.ids, {})
            return True
        return False

    def tokenize(self, documents: Sequence[Document]) -> list[Tokens]:
        encode = lru_cache(maxsize=2**14)(self._encode)
        return [
            self._tokens(partial(encode, query=each.query), each).cut_to(self._max_length)
            for each in documents
        ]

    def _tokens(self, encode: Callable[[str], Encoding], document: Document) -> Tokens:
        text, own = document.text, encode(document.text)
        padding = _padding_of(encode, text)

        def bare(part: str) -> list[int]:
            return encode(part).ids if padding is None else padding.strip(encode(part).ids)

        seen, spans = None, _given_spans(own, document)
        if spans is None:
            found = recover_tokens(bare, text, None if padding is None else padding.id)
            if document.query is None:
                check_order(bare, text, found)
            seen, spans = found.seen, np.zeros((len(own.ids), 2), np.int64)
            spans[slice(None) if padding is None else ~padding.marks(own.ids)] = found.spans
        else:
            with suppress(Exception):
                seen = seen_part(bare, text, spans.tolist())
        tokens = Tokens(np.array(own.ids, np.int64), spans, own.extras, seen)
        if padding is None:
            return tokens
        return padding.noted_in(tokens, encode("").extras, self._max_length)

    def _encode(self, text: str, query: str | None) -> Encoding:
        arguments = (text,) if query is None else (text, query)
        try:
            with LOCK:  # A fast tokenizer that sets its padding cannot be shared by threads.
                result = self._tokenize(*arguments)
        except TypeError as error:
            if query is None:
                raise
            raise UsageError(
                f"The data holds pairs, and the tokenising function of {self.name} does not take "
                "(text, query). Make it, or read texts alone with --query-column none."
            ) from error
        return self._forward.read(result)

    def batch_key(self, tokens: Tokens) -> Hashable:
        return super().batch_key(tokens), missing(tokens)

    def embed(self, tokens: Sequence[Tokens]) -> Tensor:
        return super().embed([Tokens(each.ids, each.spans) for each in tokens])

    def forward(
        self,
        tokens: Sequence[Tokens],
        embeddings: Tensor | None = None,
        observe: Observer | None = None,
    ) -> Tensor:
        """Short inputs are padded as the function pads, or as far as the module needs."""
        if not any(len(each.ids) for each in tokens) and (empty := self._empty()) is not None:
            logits = self._padded([empty] * len(tokens), None, 0)
            return logits if embeddings is None else logits + 0 * embeddings.sum()
        self._find_place(tokens[0])
        try:
            return self._padded(tokens, embeddings, 0)
        except RuntimeError as error:
            if not out_of_memory(error):
                now = len(tokens[0].ids) + missing(tokens[0])
                for length in (*range(_LONGEST_LEAST + 1), self._max_length or 0):
                    with suppress(RuntimeError):
                        if length > now:
                            return self._padded(tokens, embeddings, length - now)
            raise

    def _find_place(self, tokens: Tokens) -> None:
        """On a short input, a weight per token has the size of the scores. So try a longer one."""
        if self._place is None and 0 < len(tokens.ids) <= len(self.labels):
            with suppress(RuntimeError), torch.no_grad():
                super().forward([tokens.take(np.arange(len(self.labels) + 1) % len(tokens.ids))])

    def _empty(self) -> Tokens | None:
        """What the function makes of an empty text, if that is any token."""
        with suppress(Exception):
            if (own := self._encode("", None)).ids:
                spans = np.zeros((len(own.ids), 2), np.int64)
                extras = own.extras | {REAL: np.full(len(own.ids), len(own.ids) == 1, np.int64)}
                return Tokens(np.array(own.ids), spans, extras).take(slice(self._max_length))
        return None

    def _padded(self, tokens: Sequence[Tokens], embeddings: Tensor | None, more: int) -> Tensor:
        if not more and not any(map(missing, tokens)):
            return super().forward(tokens, embeddings)
        filled = [refill(each, missing(each) + more, self.blank_id) for each in tokens]
        longer = [each for each, _ in filled]
        if embeddings is not None:
            rows = []
            for old, (new, at), given, own in zip(
                tokens, filled, embeddings, self.embed(longer), strict=True
            ):
                past = at + len(new.ids) - len(old.ids)
                pieces = given[:at], own[at:past], given[at : len(old.ids)], own[len(new.ids) :]
                rows.append(torch.cat(pieces))
            embeddings = torch.stack(rows)
        return super().forward(longer, embeddings)

    def run(self, rows: Rows, observe: Observer | None) -> Tensor:
        extras = rows.extras | {REAL: rows.mask * rows.extras.get(REAL, 1)}

        def scores() -> Tensor:
            self._calls += 1
            with seeded(self._calls):  # A module that draws numbers must not use up the user's.
                output = self._forward.call(self.model, rows.ids, extras)
            found, place = scores_in(
                output, len(rows.ids), len(self.labels), self.name, self._place
            )
            if rows.ids.shape[1] > len(self.labels):
                self._place = place
            return found

        found = scores()
        if self._scale is None and found.isfinite().all():
            self._scale = find_scale(found, scores, self.name)
        return as_logits(found, self._scale or "logits")

    def reference(self, documents: Sequence[Document]) -> list[NDArray[np.float64] | None]:
        """The module's probabilities for each document alone, on what the function returns."""
        return [self._alone(each) for each in documents]

    def _alone(self, document: Document) -> NDArray[np.float64] | None:
        encode = partial(self._encode, query=document.query)
        own = encode(document.text)
        if not 0 < len(own.ids) <= (self._max_length or len(own.ids)):
            return None
        extras = dict(own.extras)
        if (padding := _padding_of(encode, document.text)) is not None:
            extras[REAL] = (~padding.marks(own.ids)).astype(np.int64)
        tokens = Tokens(np.array(own.ids), np.zeros((len(own.ids), 2), np.int64), extras)
        self._find_place(tokens)
        with suppress(RuntimeError), torch.no_grad(), frozen(self.model):
            return self.run(self.rows([tokens]), None)[0].cpu().double().softmax(0).numpy()
        return None

    def fingerprint(self) -> None:
        """The user's code bears on the predictions, and cannot be hashed."""
        return None


def _largest_table(model: nn.Module) -> nn.Module | None:
    tables = [each for each in model.modules() if isinstance(each, nn.Embedding | nn.EmbeddingBag)]
    return max(
        tables, key=lambda each: (isinstance(each, nn.Embedding), each.num_embeddings), default=None
    )


def _padding_of(encode: Callable[[str], Encoding], text: str) -> Padding | None:
    with suppress(Exception):  # A function that gives offsets need not take any other text.
        return Padding.find(lambda part: encode(part).ids, text)
    return None


def _given_spans(own: Encoding, document: Document) -> NDArray[np.int64] | None:
    """The function's own offsets. A library's count only if they plainly refer to this text."""
    if own.offsets is not None:
        return np.array(own.offsets, np.int64)
    if own.offset_mapping is None or document.query is not None:
        return None
    spans = np.array(torch.as_tensor(own.offset_mapping).tolist(), np.int64).reshape(-1, 2)
    ends_with_the_text = spans[:, 1].max(initial=0) == len(document.text.rstrip())
    return spans if ends_with_the_text and len(spans) == len(own.ids) else None
