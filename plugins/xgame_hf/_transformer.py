"""What all Hugging Face classifiers share. A model is probed; no family has code of its own."""

import inspect
from abc import abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from xgame import Document, Tokens, UsageError, notice
from xgame_hf._attention import AttentionHooks, find_attention_hooks
from xgame_hf._layers import Layers, find_layers
from xgame_hf._parts import core_of
from xgame_hf._probes import PROBES, fault, gives, least_length, same, why_no_gradients
from xgame_hf._read_token import find_read_token
from xgame_hf._state import quietly, restoring, sparse_modules, staying_sparse, using_tokenizer
from xgame_hf._steering import Steerer, attention_modules, showing_values
from xgame_hf._tokens import identity, length_limit, limit_within
from xgame_torch import LOCK, ModuleClassifier, Observer, Rows, Steering, Tap, frozen


class Transformer(ModuleClassifier):
    """A subclass sets its own attributes, calls ``__init__``, and finds out the rest by `probe`."""

    def __init__(self, model: Any, tokenizer: Any, labels: Sequence[str]) -> None:
        self.core = core_of(model)
        """The model less any PEFT wrapper."""
        try:
            embedding = self.core.get_input_embeddings()
        except NotImplementedError:
            embedding = None
        super().__init__(model, embedding, labels)
        self.tokenizer, self.config = tokenizer, self.core.config
        self.name = self.config.name_or_path or type(self.core).__name__
        """The model's Hub id or folder, or else the name of its class."""
        self.limit = length_limit(self.core, tokenizer)
        """The maximum number of tokens in an input. None if there is no limit."""
        size = getattr(embedding, "num_embeddings", len(tokenizer))

        def first_id(*roles: str) -> int | None:
            ids = (getattr(tokenizer, f"{role}_token_id", None) for role in roles)
            return next((each for each in ids if each is not None and each < size), None)

        self.pad_id, self.mask_id = first_id("pad", "eos"), first_id("mask")
        self.blank_id = first_id("bos", "eos", "pad", "unk") or 0
        self._no_cache = "use_cache" in inspect.signature(self.core.forward).parameters
        self._sparse = sparse_modules(self.core)
        self._pads = False
        self._batches = True
        """Whether rows of one length leave each other's logits alone."""
        self._least = 0
        """Shorter inputs are padded to this length."""
        self._attention_hooks: AttentionHooks | None = None
        self._reads = "first"
        self._layers: Layers | None = None
        self.depth = 0

    def limit_to(self, tokens: int) -> None:
        """Read this many tokens, whatever the tokenizer says, if the model has the positions."""
        self.limit = limit_within(self.core, tokens)

    @abstractmethod
    def plain(self, document: Document) -> Sequence[float] | None:
        """The probabilities by the wrapped object's own call, with nothing of xgame's in it."""

    def reference(self, documents: Sequence[Document]) -> list[Sequence[float] | None]:
        """Each document's `plain` probabilities, or None where the wrapped object gives none."""
        rows: list[Sequence[float] | None] = []
        for document in documents:
            with using_tokenizer(self.tokenizer), frozen(self.model), torch.no_grad():
                try:
                    with staying_sparse(self._sparse):
                        rows.append(self.plain(document))
                except UsageError:
                    raise
                except Exception:  # The object fails by itself, so there is nothing to compare.
                    rows.append(None)
        return rows

    def plain_logits(self, *segments: str, **options: Any) -> Tensor:
        """The model's logits on what its tokenizer returns for one text or pair."""
        inputs = self.tokenizer(*([each] for each in segments), return_tensors="pt", **options)
        logits: Tensor = self.model(**inputs.to(self.device), return_dict=True).logits
        return logits[0].cpu().double()

    def call(self, rows: Rows, **more: Any) -> Any:
        """The plain model's output."""
        config = self.config.get_text_config()
        if (short := self._least - rows.ids.shape[1]) > 0:
            extras = {name: pad(values, (0, short)) for name, values in rows.extras.items()}
            ids, mask = pad(rows.ids, (0, short)), pad(rows.mask, (0, short))
            rows = replace(rows, ids=ids, mask=mask, extras=extras)
        with restoring([vars(config)]), staying_sparse(self._sparse):
            if getattr(config, "pad_token_id", None) is None:
                # A decoder's head finds the last token by the padding id, so there must be one,
                # and no row may end in it.
                last = rows.ids.gather(1, rows.lengths[:, None] - 1).flatten()
                ends = rows.last_ids or frozenset(last.tolist())
                config.pad_token_id = min(set(range(len(ends) + 1)) - ends)
            return self.model(
                input_ids=rows.ids.masked_fill(~rows.real, max(0, config.pad_token_id)),
                attention_mask=rows.mask,
                return_dict=True,
                **rows.extras,
                **({"use_cache": False} if self._no_cache else {}) | more,
            )

    def watched(self, rows: Rows, observe: Observer | None, **more: Any) -> Any:
        """Like `call`, with each layer's attention shown to ``observe``."""
        if observe is None or self._attention_hooks is None:
            return self.call(rows, **more)
        positions = torch.arange(rows.ids.shape[1], device=rows.ids.device)
        reader = {
            "first": (positions == 0).expand_as(rows.ids),
            "last": positions == rows.lengths[:, None] - 1,
            "all": rows.mask > 0,
        }[self._reads].float()
        reader = reader / reader.sum(1, keepdim=True).clamp(min=1)
        return self._attention_hooks.run(
            partial(self.call, rows, **more), lambda weights: observe(weights, reader)
        )

    def batch_key(self, tokens: Tokens) -> Hashable:
        if not self._batches:
            erased = None if tokens.erased is None else tokens.erased.tobytes()
            return tokens.ids.tobytes(), erased, *(v.tobytes() for v in tokens.extras.values())
        if not self._pads:
            return super().batch_key(tokens), self._ends(tokens)
        return self._ends(tokens)

    def _ends(self, tokens: Tokens) -> int:
        """An encoder-decoder's head wants as many end tokens in every row."""
        if not self.config.is_encoder_decoder:
            return 0
        return int(np.isin(tokens.ids, self.config.eos_token_id).sum())

    def settings(self) -> Any:
        with LOCK:
            config = self.config.to_dict() | {"_name_or_path": None, "transformers_version": None}
            config.pop("id2label", None)
            running = [self.config._attn_implementation, len(self._sparse), self._least, self.limit]
        details = getattr(self, "details", None)
        return [type(self).__name__, config, identity(self.tokenizer), running, details]

    def probe(self, attention: bool = True) -> None:
        """Find out by trial which inputs may share a pass, and what can be looked into."""
        with quietly(), torch.inference_mode(False), torch.no_grad():
            short, long = tokens = self.tokenize(PROBES)
            self.forward([long])  # If the model cannot run at all, its own error says why.
            self._least = least_length(self, long)
            alone = torch.cat([self.forward([each]) for each in tokens])
            # Sparse attention depends on the padded length, but only on longer texts than these.
            self._pads = not self._sparse and gives(alone, lambda: self.forward(tokens))
            if not self._pads:
                # Dynamic quantisation takes one scale from the whole batch.
                other = self._like(long, short)
                apart = torch.cat([alone[1:], self.forward([other])])
                self._batches = gives(apart, lambda: self.forward([long, other]))
            self._look_into(long, alone[1:], attention)

    def _like(self, tokens: Tokens, source: Tokens) -> Tokens:
        """As many tokens as these, with the words of the source."""
        own, words = tokens.spans[:, 1] > 0, source.ids[source.spans[:, 1] > 0]
        return replace(tokens, ids=np.where(own, np.resize(words, len(own)), tokens.ids))

    def _look_into(self, tokens: Tokens, logits: Tensor, attention: bool) -> None:
        """Set what is offered, and say why where gradients or attention are not."""
        why: str | None = "it has no table of word embeddings"
        if self.embedding is not None:
            why = fault(lambda: same(self.forward([tokens], self.embed([tokens])), logits))
        if why:
            self.offers = ()
            notice(f"{self.name} offers neither gradients nor attention ({why}).")
            return
        if why := why_no_gradients(self, tokens):
            self.offers = ()
            notice(f"{self.name} offers no gradients ({why}).")
        self._find_layers(tokens, gradients=not why)
        if attention and (self._sparse or self._least):
            notice(f"{self.name} offers no attention (it is not between all of a text's tokens).")
        elif attention:
            rows = self.rows([tokens])
            with self.prepared([tokens], rows, None):
                self._attention_hooks = find_attention_hooks(
                    self.core, partial(self.call, rows), len(tokens.ids)
                )
        if self._attention_hooks is not None:
            backward = {"attention-gradients", "attention-knockouts"}
            usable = [
                each for each in self._attention_hooks.offers if not why or each not in backward
            ]
            if (
                "attention-maps" in usable
                and len(attention_modules(self, tokens)) == self.depth > 0
            ):
                usable.append("attention-values")
            self.offers = [*self.offers, *usable]
            self._reads = find_read_token(self.core.base_model, lambda: self.forward([tokens]))

    def _find_layers(self, tokens: Tokens, gradients: bool) -> None:
        run = partial(self.forward, [tokens])
        self._layers = find_layers(self.core, run, len(tokens.ids))
        if self._layers is not None:
            self.depth = self._layers.depth
            backward = (["layer-gradients"] + ["layer-attributions"] * (self.depth > 1)) * gradients
            self.offers = [*self.offers, "layer-outputs", *backward]

    @contextmanager
    def tapping(self, tap: Tap) -> Iterator[None]:
        """Inside this, `forward` passes each layer's output and attention values to the tap."""
        with LOCK, ExitStack() as stack:
            if tap.states and self._layers:
                stack.enter_context(self._layers.editing(tap.states))
            if tap.values:
                stack.enter_context(showing_values(self.core, tap.values))
            yield

    def steering(
        self, tokens: Sequence[Tokens], layer: int = -1, heads: Sequence[int] | None = None
    ) -> Steering | None:
        """None unless it has gradients, one classification token and the attention interface."""
        if not {"attention-maps", "gradients"} <= set(self.offers) or self._reads == "all":
            return None
        if not (modules := attention_modules(self, self.tokenize(PROBES)[0])):
            return None
        readers = [0 if self._reads == "first" else len(each.ids) - 1 for each in tokens]
        return Steerer(self, tokens, modules, readers, (layer, heads)).steering()
