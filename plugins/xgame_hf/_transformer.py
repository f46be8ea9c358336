"""What all Hugging Face classifiers share. A model is probed; no family has code of its own."""

import inspect
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from xgame import Document, Tokens, XgameError
from xgame_hf._attention import Tap, find_tap
from xgame_hf._loading import quietly
from xgame_hf._products import quick_products
from xgame_hf._read_token import read_token_only, trace_head
from xgame_hf._steering import Steerer, attention_modules
from xgame_hf._tokenizing import identity, length_limit
from xgame_torch import ModuleClassifier, Observer, Rows, Steering

PROBES = [Document("a good film"), Document("the film is not a good one at all , it is bad")]


class Transformer(ModuleClassifier):
    """A subclass sets its own attributes, calls ``__init__``, and finds out the rest by `probe`."""

    def __init__(self, model: Any, tokenizer: Any, labels: Sequence[str]) -> None:
        self.core = model.get_base_model() if hasattr(model, "get_base_model") else model
        """The model less any PEFT wrapper."""
        try:
            embedding = self.core.get_input_embeddings()
        except NotImplementedError:
            embedding = None
        super().__init__(model, embedding, labels)
        self.tokenizer, self.config = tokenizer, self.core.config
        self.name = self.config.name_or_path or type(self.core).__name__
        self.limit = length_limit(self.core, tokenizer)
        size = getattr(embedding, "num_embeddings", len(tokenizer))

        def first_id(*roles: str) -> int | None:
            ids = (getattr(tokenizer, f"{role}_token_id", None) for role in roles)
            return next((each for each in ids if each is not None and each < size), None)

        self.pad_id, self.mask_id = first_id("pad", "eos"), first_id("mask")
        self.blank_id = first_id("bos", "eos", "pad", "unk") or 0
        self._no_cache = "use_cache" in inspect.signature(self.core.forward).parameters
        self._pads = False
        self._tap: Tap | None = None
        self._reads = "first"
        self._tail: list[torch.nn.Module] = []
        self._queries: list[torch.nn.Module] = []

    def call(self, rows: Rows, **more: Any) -> Any:
        """The plain model's output."""
        config = self.config.get_text_config()
        configured = getattr(config, "pad_token_id", None)
        # A decoder's head finds the last token by the padding id, so there must be one, and no
        # row may end in it.
        ends = set(rows.ids.gather(1, rows.lengths[:, None] - 1).flatten().tolist())
        tail = [] if self._reads == "last" and configured in ends else self._tail
        if tail and config._attn_implementation == "sdpa":  # It shows no attention.
            tail = [*tail, *self._queries]
        if configured is None:
            config.pad_token_id = min(set(range(len(ends) + 1)) - ends)
        try:
            with (
                quick_products(rows.ids.device),
                read_token_only(tail, (rows.lengths - 1) * (self._reads == "last")),
            ):
                return self.model(
                    input_ids=rows.ids.masked_fill(~rows.real, max(0, config.pad_token_id)),
                    attention_mask=rows.mask,
                    return_dict=True,
                    **rows.extras,
                    **({"use_cache": False} if self._no_cache else {}) | more,
                )
        finally:
            config.pad_token_id = configured

    def watched(self, rows: Rows, observe: Observer | None, **more: Any) -> Any:
        """Like `call`, with each layer's attention shown to ``observe``."""
        if observe is None or self._tap is None:
            return self.call(rows, **more)
        positions = torch.arange(rows.ids.shape[1], device=rows.ids.device)
        reader = {
            "first": (positions == 0).expand_as(rows.ids),
            "last": positions == rows.lengths[:, None] - 1,
            "all": rows.mask > 0,
        }[self._reads].float()
        reader = reader / reader.sum(1, keepdim=True).clamp(min=1)
        return self._tap.run(
            partial(self.call, rows, **more), lambda weights: observe(weights, reader)
        )

    def batch_key(self, tokens: Tokens) -> Hashable:
        if not self._pads:
            return super().batch_key(tokens), self._ends(tokens)
        return self._ends(tokens)

    def _ends(self, tokens: Tokens) -> int:
        """An encoder-decoder's head wants as many end tokens in every row."""
        if not self.config.is_encoder_decoder:
            return 0
        return int(np.isin(tokens.ids, self.config.eos_token_id).sum())

    def settings(self) -> Any:
        config = self.config.to_dict() | {"_name_or_path": None, "transformers_version": None}
        config.pop("id2label", None)
        details = getattr(self, "details", None)
        return [type(self).__name__, config, identity(self.tokenizer), self.limit, details]

    def probe(self, attention: bool = True) -> None:
        """Find out by trial whether padding is harmless, and what can be looked into."""
        with quietly(), torch.inference_mode(False):
            tokens = self.tokenize(PROBES)
            with torch.no_grad():
                alone = torch.cat([self.forward([each]) for each in tokens])
                self._pads = _gives(alone, lambda: self.forward(tokens))
                if not _gives(alone[1:], lambda: self.forward(tokens[1:], self.embed(tokens[1:]))):
                    self.offers = ()
            if attention and self.offers:
                rows = self.rows(tokens[1:])
                with self.prepared(tokens[1:], rows, None):
                    self._tap = find_tap(self.core, partial(self.call, rows), len(tokens[1].ids))
                if self._tap is not None:
                    self.offers = [*self.offers, *self._tap.offers]
            if self.offers:
                self._reads, tail, self._queries = trace_head(self, tokens[1])
                self._tail = [] if self.config.is_encoder_decoder else tail
                if not self.gives_the_same(tokens, alone):
                    self._tail = []

    @torch.no_grad()
    def gives_the_same(self, tokens: Sequence[Tokens], alone: Tensor) -> bool:
        """Whether, with a shortcut switched on, these documents get the logits they had."""
        parts = [tokens] if self._pads else [[each] for each in tokens]
        return _gives(alone, lambda: torch.cat([self.forward(part) for part in parts]))

    def steering(
        self, tokens: Sequence[Tokens], layer: int = -1, heads: Sequence[int] | None = None
    ) -> Steering | None:
        """None if the head reads no single token, or the attention interface is not used."""
        if "attention-maps" not in self.offers or self._reads == "all":
            return None
        if not (modules := attention_modules(self, self.tokenize(PROBES)[0])):
            return None
        readers = [0 if self._reads == "first" else len(each.ids) - 1 for each in tokens]
        return Steerer(self, tokens, modules, readers, (layer, heads)).steering()


def _gives(expected: Tensor, attempt: Callable[[], Tensor]) -> bool:
    try:
        found = attempt()
    except (
        XgameError,
        AssertionError,
        KeyError,
        AttributeError,
        ValueError,
        RuntimeError,
        TypeError,
        IndexError,
    ):
        return False
    tolerance = max(2e-5, 4 * torch.finfo(expected.dtype).eps) * max(1, float(expected.abs().max()))
    return bool((found - expected).abs().max() <= tolerance)
