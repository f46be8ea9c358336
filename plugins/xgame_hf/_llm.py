"""A local instruction model as a classifier: a label's logit is its log-probability as a reply."""

import copy
import inspect
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM

from xgame import ClassifierOptions, Document, Tokens, UsageError, XgameError
from xgame_blackbox._prompts import Prompt, required_labels
from xgame_hf._loading import fetching
from xgame_hf._parts import load_parts
from xgame_hf._tokenizing import tokenize
from xgame_hf._transformer import PROBES, Transformer
from xgame_torch import Observer, Rows

_WORTH_SHARING = 2
_PLACE = "\ue000"  # Holds the text's place while the chat template is applied.


class LanguageModel(Transformer):
    """Every token of a label counts. Labels that differ only in their last share one pass."""

    def __init__(self, model: Any, tokenizer: Any, options: ClassifierOptions) -> None:
        super().__init__(model, tokenizer, required_labels(options, "llm:"))
        self._prompt = Prompt(self.labels, options.prompt)
        self._chats = getattr(tokenizer, "chat_template", None) is not None
        self._continues = not (self._chats or self.config.is_encoder_decoder)
        self._answers = [
            tuple(tokenizer(" " * self._continues + label, add_special_tokens=False)["input_ids"])
            for label in self.labels
        ]
        for index, answer in enumerate(self._answers):
            if sum(other[: len(answer)] == answer for other in self._answers) > 1:
                raise UsageError(
                    f"To this model the label {self.labels[index]!r} is the start of another, so "
                    "it would always be the likelier. Choose other --labels."
                )
        stems = {answer[:-1] for answer in self._answers}
        self._stems = sorted(s for s in stems if not any(o != s == o[: len(s)] for o in stems))
        self.copies, self.details = len(self._stems), {"prompt": options.prompt}
        self._shares_start = False
        newer = "cache" in inspect.signature(self.core.forward).parameters
        self._past = "cache" if newer else "past_key_values"
        self.probe(attention=self._stems == [()] and not self.config.is_encoder_decoder)
        if not self.config.is_encoder_decoder:
            tokens = self.tokenize(PROBES)
            with torch.no_grad():
                alone = torch.cat([self.forward([each]) for each in tokens])
            self._shares_start = self._pads
            self._shares_start &= self.gives_the_same(tokens, alone)

    def forward(
        self,
        tokens: Sequence[Tokens],
        embeddings: Tensor | None = None,
        observe: Observer | None = None,
    ) -> Tensor:
        """Rows that start alike, as with one prompt, share that start's keys and values."""
        plain = embeddings is None and observe is None and all(t.erased is None for t in tokens)
        if not (self._shares_start and plain and len(tokens) > 1):
            return super().forward(tokens, embeddings, observe)
        rows = self.rows(tokens)
        alike = (rows.ids == rows.ids[0]).all(dim=0).cumprod(dim=0)
        shared = min(int(alike.sum()), int(rows.lengths.min()) - 1)
        with self.prepared(tokens, rows, None):
            if shared < _WORTH_SHARING:
                return self.run(rows, None)
            start = self.core.base_model(input_ids=rows.ids[:1, :shared], use_cache=True)
            rest = Rows(rows.ids[:, shared:], rows.mask[:, shared:], rows.lengths - shared, {})
            return self._totals(rest, None, start[self._past])

    def tokenize(self, documents: Sequence[Document]) -> list[Tokens]:
        return [self._tokens(each) for each in documents]

    def _tokens(self, document: Document) -> Tokens:
        query = document.query and document.query.replace(_PLACE, " ")
        prompt = self._prompt.filled(_PLACE, query)
        if self._chats:
            turn = [{"role": "user", "content": prompt}]
            prompt = self.tokenizer.apply_chat_template(
                turn, tokenize=False, add_generation_prompt=True, enable_thinking=False
            )
        before, _, after = (prompt + "\nLabel:" * self._continues).partition(_PLACE)
        whole = Document(before + document.text + after)
        (tokens,) = tokenize(self.tokenizer, [whole], None, add_special_tokens=not self._chats)
        spans = np.clip(tokens.spans - len(before), 0, len(document.text))
        spans *= spans[:, 1:] > spans[:, :1]
        room = None if self.limit is None else self.limit - max(map(len, self._stems))
        fitted = Tokens(tokens.ids, spans).cut_to(room)
        if room is not None and len(fitted.ids) > room:
            raise XgameError(
                f"The prompt and the query alone exceed the {self.limit} tokens that {self.name} "
                "takes. Shorten them."
            )
        return fitted

    def run(self, rows: Rows, observe: Observer | None) -> Tensor:
        return self._totals(rows, observe, None)

    def _totals(self, rows: Rows, observe: Observer | None, start: Any) -> Tensor:
        steps = {stem: self._next_tokens(rows, stem, observe, start) for stem in self._stems}
        totals = []
        for answer in self._answers:
            stem = next(each for each in self._stems if each[: len(answer) - 1] == answer[:-1])
            totals.append(steps[stem][:, range(len(answer)), answer].sum(dim=1))
        return torch.stack(totals, dim=1)

    def _next_tokens(
        self, rows: Rows, stem: tuple[int, ...], observe: Observer | None, start: Any
    ) -> Tensor:
        """``[documents, len(stem) + 1, vocabulary]`` log-probabilities along a reply's start."""
        if self.config.is_encoder_decoder:
            start = self.core.generation_config.decoder_start_token_id
            replies = rows.ids.new_tensor([start, *stem]).repeat(len(rows.ids), 1)
            logits = self.call(rows, decoder_input_ids=replies).logits
            return torch.log_softmax(logits.float(), dim=-1)
        places = rows.lengths[:, None] - 1 + torch.arange(len(stem) + 1).to(rows.lengths)

        def only_the_reply(_: Any, inputs: tuple[Tensor, ...]) -> Tensor:
            """Logits for every position would take gigabytes."""
            return inputs[0].take_along_dim(places[..., None].to(inputs[0].device), dim=1)

        rows, more = rows.followed_by(stem, {}), {}
        if start is not None:
            more = {self._past: (past := copy.deepcopy(start)), "use_cache": True}
            past.batch_repeat_interleave(len(rows.ids))
            rows = replace(rows, mask=pad(rows.mask, (past.get_seq_length(), 0), value=1))
        with self.core.get_output_embeddings().register_forward_pre_hook(only_the_reply):
            logits = self.watched(rows, observe, **more).logits
        return torch.log_softmax(logits.float(), dim=-1)


def load(name: str, options: ClassifierOptions) -> LanguageModel:
    Prompt(required_labels(options, "llm:"), options.prompt)
    try:
        with fetching(name):
            config = AutoConfig.from_pretrained(name, trust_remote_code=options.trust_remote_code)
        kind = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
    except XgameError:  # An adapter has no config. Any other fault shows again just below.
        kind = AutoModelForCausalLM
    return LanguageModel(*load_parts(name, options, kind), options)
