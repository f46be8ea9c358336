"""A Hugging Face language model as the task. f is the log-odds of the answer's text."""

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

from xgame import ClassifierOptions, Decision, Document, Tokens, UsageError, XgameError, notice
from xgame_generation._answers import Generation
from xgame_generation._memory import backward_bytes, longest_within
from xgame_generation._network import Exchange, Network
from xgame_generation._probing import Probe
from xgame_generation._prompts import frame, spans_in_context
from xgame_generation._starts import common
from xgame_hf import (
    identity,
    in_memory,
    length_limit,
    load_parts,
    quietly,
    tokenize,
    using_tokenizer,
)
from xgame_torch import (
    LOCK,
    Observer,
    Tap,
    fingerprint_of,
    free_bytes,
    frozen,
    onednn_layers,
    own_precision,
    to_device,
    twin_of,
    weights_fingerprint_of,
)

USUAL_TOKENS = 128
_SHORT_PROMPT = 48
_BACKWARD = {"gradients", "differentiable", "layer-gradients", "layer-attributions"}
_BACKWARD |= {"attention-knockouts"}


class LanguageModel(Generation):
    """A decision's ``target`` has the answer's ``ids``, and the ``tokens`` that it covers."""

    shares_pass = True

    def __init__(
        self, model: Any, tokenizer: Any, options: ClassifierOptions, sentence: int | None
    ) -> None:
        super().__init__(sentence)
        self.network = network = Network(model)
        self.tokenizer, self._template = tokenizer, options.prompt
        self.name = network.config.name_or_path or type(network.core).__name__
        self._limit = length_limit(network.core, tokenizer)
        self._most = options.max_tokens or min(USUAL_TOKENS, (self._limit or 2**30) // 2)
        if self._limit and self._most >= self._limit:
            raise UsageError(
                f"{self.name} takes {self._limit:,} tokens in all. Lower --max-tokens."
            )
        self.details = {"prompt": options.prompt, "max_tokens": self._most, "sentence": sentence}
        self.copies = 1 + self._most // _SHORT_PROMPT
        """The batch limit counts only prompts, and this leaves room for their answers."""
        size = getattr(network.table, "num_embeddings", len(tokenizer))
        pads, masks = (tokenizer.pad_token_id, tokenizer.eos_token_id), (tokenizer.mask_token_id,)
        self.pad_id, self.mask_id = (
            next((each for each in ids if each is not None and each < size), None)
            for ids in (pads, masks)
        )
        self._chats = getattr(tokenizer, "chat_template", None) is not None
        self._tapped = False
        self._backward_bytes: Callable[[int], float] | None = None
        with frozen(model), quietly(), torch.inference_mode(False), torch.no_grad():
            probe = Probe(network, self.name, self._ids("the film is not a good one at all"))
            probe.settle_passes()
            self.offers, self._layers = probe.look_into()
        self.depth = self._layers.depth if self._layers else 0

    @property
    def device(self) -> torch.device:
        return self.network.device

    @property
    def own_precision(self) -> str | None:
        return own_precision(self.network.model)

    def _ids(self, text: str) -> list[int]:
        with using_tokenizer(self.tokenizer):
            return list(self.tokenizer(text, add_special_tokens=False)["input_ids"])

    def _frame(self, query: str | None) -> tuple[str, str]:
        return frame(self.tokenizer, self._template, query)

    def tokenize(self, documents: Sequence[Document]) -> list[Tokens]:
        with LOCK:
            # Every run starts here, and the user may have changed the model since the last.
            if self.network.starts is not None:
                self.network.starts.clear()
        if any(each.query is None for each in documents):
            if self._template is None:
                notice(
                    "Without a question, the model is asked for a summary. --prompt changes that."
                )
            elif "{query}" in self._template:
                notice(
                    "Where there is no question, {query} in --prompt is left empty. Give --query, "
                    "or name its column with --query-column."
                )
        return [self._prompt(each) for each in documents]

    def _prompt(self, document: Document) -> Tokens:
        """The context is cut at its end to leave room for the answer."""
        before, after = self._frame(document.query)
        whole = before + document.text + after
        (tokens,) = tokenize(
            self.tokenizer, [Document(whole)], None, add_special_tokens=not self._chats
        )
        spans = spans_in_context(whole, tokens.spans, len(before), len(whole) - len(after))
        prompt, given = Tokens(tokens.ids, spans), self.given(document)
        if self._limit is None:
            return prompt
        answer = self._most if given is None else len(self._given_ids(document.query, given))
        room = self._limit - answer * (not self.network.crosses)
        prompt = prompt.cut_to(room)
        if len(prompt.ids) > room or answer > self._limit:
            raise XgameError(
                f"The prompt, the question and an answer of {answer:,} tokens exceed the "
                f"{self._limit:,} that {self.name} takes. Shorten them, or lower --max-tokens."
            )
        return prompt

    def _given_ids(self, query: str | None, answer: str) -> list[int]:
        """The tokens in which the model would write this answer."""
        if self.network.crosses:
            forced = getattr(self.network.core.generation_config, "forced_bos_token_id", None)
            with using_tokenizer(self.tokenizer):
                ids = self.tokenizer(text_target=answer, add_special_tokens=forced is None)
            return list(ids["input_ids"]) if forced is None else [forced, *ids["input_ids"]]
        after = self._frame(query)[1]
        answer = answer if self._chats or after[-1:].isspace() else f" {answer}"
        # On its own, the answer might gain a mark for the start of a word.
        start, both = self._ids(f"a{after}"), self._ids(f"a{after}{answer}")
        return both[len(start) :] if both[: len(start)] == start else self._ids(answer)

    def decisions(self, documents: Sequence[Document]) -> list[list[Decision]]:
        return [self._decide(each) for each in documents]

    def _decide(self, document: Document) -> list[Decision]:
        if (given := self.given(document)) is not None:
            ids = self._given_ids(document.query, given)
            unknown = self.tokenizer.unk_token
            if self.tokenizer.unk_token_id in ids and unknown not in given:
                notice(
                    f"A given answer has characters that {self.name} cannot write. Its unknown "
                    "token is explained in their place."
                )
        else:
            ids = self.network.generate(self._prompt(document), self._most)
        ends = np.ravel(self.network.core.generation_config.eos_token_id).tolist()
        if given is None and len(ids) >= self._most and ids[-1] not in ends:
            notice(f"An answer was cut at {self._most:,} tokens. --max-tokens allows more.")
        # The marks around the text, such as the end token, are no part of it.
        marks = {*self.tokenizer.all_special_ids} - {self.tokenizer.unk_token_id} | {*ends}
        own = [place for place, each in enumerate(ids) if each not in marks]
        if not own:
            return []
        first, ids = own[0], ids[: own[-1] + 1]
        output = given if given and self.sentence is None else self._text(ids).strip()
        if not (parts := self.parts(output)):
            return []
        if self.sentence is None:
            return [self.decision(output, 0, len(output), ids=ids, tokens=[first, len(ids)])]
        texts = (np.array([*self._text(ids[:n])]) for n in range(len(ids) + 1))
        written = np.maximum.accumulate([common(each, np.array([*output])) for each in texts])
        covered = np.searchsorted(written, [(before, end) for before, _, end in parts]).tolist()
        ids = ids[: covered[-1][1]]
        return [
            self.decision(output, start, end, ids=ids, tokens=[min(max(a, first), b - 1), b])
            for (_, start, end), (a, b) in zip(parts, covered, strict=True)
        ]

    def _text(self, ids: Sequence[int]) -> str:
        with LOCK:
            return str(self.tokenizer.decode(ids, skip_special_tokens=True)).lstrip()

    def answer_length(self, decision: Decision) -> int:
        """In tokens."""
        first, stop = decision.target["tokens"]
        return int(stop - first)

    def embed(self, tokens: Sequence[Tokens]) -> Tensor:
        with frozen(self.network.table):
            embeddings: Tensor = self.network.table(self.network.rows(tokens).ids)
        return embeddings

    def forward(
        self,
        tokens: Sequence[Tokens],
        decisions: Sequence[Decision],
        embeddings: Tensor | None = None,
        observe: Observer | None = None,
    ) -> Tensor:
        exchanges = [
            Exchange(self._not_empty(prompt), tuple(each.target["ids"]), *each.target["tokens"])
            for prompt, each in zip(tokens, decisions, strict=True)
        ]
        erased = any(each.erased is not None for each in tokens)
        with frozen(self.network.model), onednn_layers(self.network.model):
            if embeddings is None and observe is None and not (erased or self._tapped):
                steps = self.network.plain_steps(exchanges)
            else:
                steps = list(self.network.steps(exchanges, embeddings, observe))
        # In double precision, where a probability near 1 keeps its distance from 1.
        own = [row[e.first : e.stop] for row, e in zip(steps, exchanges, strict=True)]
        joined = torch.cat(own)
        joined = (joined.cpu() if joined.is_mps else joined).double()  # MPS has none.
        parts = logsigmoid(joined).split([len(each) for each in own])
        totals = torch.stack([each.sum() for each in parts]).clamp(max=-1e-300)
        return to_device((totals - torch.log(-torch.expm1(totals))).float(), self.device)

    def _not_empty(self, prompt: Tokens) -> Tokens:
        if len(prompt.ids):
            return prompt
        return Tokens(np.array([self.network.start_id]), np.zeros((1, 2), np.int64))

    def batch_key(self, tokens: Tokens) -> Hashable:
        return None if self.network.batches else tokens.ids.tobytes()

    @contextmanager
    def tapping(self, tap: Tap) -> Iterator[None]:
        layers = self._layers
        with LOCK, layers.editing(tap.states) if layers and tap.states else nullcontext():
            before, self._tapped = self._tapped, True
            try:
                yield
            finally:
                self._tapped = before

    def most_tokens(self, needs: Collection[str]) -> int | None:
        if not _BACKWARD & set(needs):
            return None
        self._backward_bytes = self._backward_bytes or backward_bytes(self.network, self._most)
        return longest_within(self._backward_bytes, free_bytes(self.device))

    def twin(self, seed: int) -> Self:
        return twin_of(self, self.network.model, seed)

    def fingerprint(self) -> str | None:
        with LOCK:
            core, unnamed = self.network.core, {"_name_or_path": None, "transformers_version": None}
            configs = [each.to_dict() | unnamed for each in (core.config, core.generation_config)]
            # The prompt as it is sent, since a chat template may insert today's date.
            framed = self._frame("" if "{query}" in (self._template or "{query}") else None)
            running = [core.config._attn_implementation, self._limit, self.details, framed]
            return fingerprint_of(self.network.model, [configs, identity(self.tokenizer), running])

    def weights_fingerprint(self) -> str | None:
        return weights_fingerprint_of(self.network.model)


def load(source: Any, options: ClassifierOptions, sentence: int | None) -> LanguageModel:
    if isinstance(source, str):
        return LanguageModel(*load_parts(source, options, _auto_class), options, sentence)
    if not hasattr(source[0] if isinstance(source, tuple) else source, "device"):
        raise UsageError(
            f"An object of type {type(source).__name__} generates no text. Pass (model, "
            "tokenizer), a text-generation pipeline, or a function of (texts, queries)."
        )
    return LanguageModel(*in_memory(source, options), options, sentence)


def _auto_class(config: Any) -> Any:
    return AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
