"""A local instruction model as a classifier: a label's logit is its log-probability as a reply."""

import copy
import inspect
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

from xgame import ClassifierOptions, Document, NoPrediction, Tokens, UsageError, XgameError
from xgame_blackbox import Prompt, required_labels
from xgame_hf._parts import load_parts
from xgame_hf._probes import PROBES, gives
from xgame_hf._state import using_tokenizer
from xgame_hf._tokens import tokenize
from xgame_hf._transformer import Transformer
from xgame_torch import Observer, Rows, check_later, fp32_head, on_this_thread, to_device

_WORTH_SHARING = 2
_PLACE = "\ue000"  # Holds the text's place while the chat template is applied.
_THINKING = re.compile(r"<(/?)((?:\w+:)?(?:think|thinking|reasoning))>|\[(/?)(THINK)\]")
NEGLIGIBLE = 1e-4
"""Where all labels together are less likely than this, the model's reply is something else."""


@dataclass(frozen=True, slots=True)
class _Whole(Tokens):
    """A document's tokens, which can tell whether an explainer has changed them since."""

    text: str = ""
    original: Any = None

    @property
    def unchanged(self) -> bool:
        return self.ids is self.original and self.erased is None


def _thinking_closed(start: str) -> str:
    """The start of a reply, with a block of reasoning that it leaves open closed at once."""
    tags = list(_THINKING.finditer(start))
    if not tags or tags[-1][1] or tags[-1][3]:
        return start
    opening = tags[-1][0]
    return f"{start}\n{opening[0]}/{opening[1:]}\n\n"


class LanguageModel(Transformer):
    """Every token of a label counts. Labels that differ only in their last share one pass."""

    def __init__(self, model: Any, tokenizer: Any, options: ClassifierOptions) -> None:
        super().__init__(model, tokenizer, required_labels(options, "llm:"))
        self._prompt = Prompt(self.labels, options.prompt)
        self._chats = getattr(tokenizer, "chat_template", None) is not None
        self._continues = not (self._chats or self.config.is_encoder_decoder)
        with using_tokenizer(tokenizer):
            spelled = [" " * self._continues + label for label in self.labels]
            encoded = tokenizer(spelled, add_special_tokens=False)["input_ids"]
        self._answers = [tuple(each) for each in encoded]
        for index, answer in enumerate(self._answers):
            if sum(other[: len(answer)] == answer for other in self._answers) > 1:
                raise UsageError(
                    f"To this model the label {self.labels[index]!r} is the start of another, so "
                    "it would always be the likelier. Choose other --labels."
                )
        stems = {answer[:-1] for answer in self._answers}
        self._stems = sorted(s for s in stems if not any(o != s == o[: len(s)] for o in stems))
        self.copies, self.details = len(self._stems), {"prompt": options.prompt}
        self._shares_start = self._needs_label = False
        self._opening = ""
        """The tag with which the model would start to reason, unasked."""
        newer = "cache" in inspect.signature(self.core.forward).parameters
        self._past = "cache" if newer else "past_key_values"
        if self._chats and not self.config.is_encoder_decoder:
            first = self._likeliest(self._tokens(PROBES[1]))
            self._opening = first if _THINKING.fullmatch(first) and "/" not in first else ""
        self.probe(attention=self._stems == [()] and not self.config.is_encoder_decoder)
        if self._pads and not self.config.is_encoder_decoder:
            tokens = self.tokenize(PROBES)
            with torch.no_grad():
                alone = torch.cat([self.forward([each]) for each in tokens])
                self._shares_start = True
                self._shares_start = gives(alone, lambda: self.forward(tokens))
        self._needs_label = True

    def force_choice(self) -> None:
        """Take the likeliest label, however unlikely all of them are."""
        self._needs_label = False

    def predict(self, documents: Sequence[Document]) -> Any:
        """Each document's probabilities, or a NoPrediction where the reply is no label."""
        rows: list[Any] = []
        for tokens in self.tokenize(documents):
            with torch.no_grad():
                totals = self._label_logits([tokens])[0].cpu().double()
            reason = self._why_no_label(tokens, totals)
            rows.append(NoPrediction(reason) if reason else totals.softmax(0).numpy())
        if any(isinstance(row, NoPrediction) for row in rows):
            return rows
        return np.array(rows).reshape(-1, len(self.labels))

    def forward(
        self,
        tokens: Sequence[Tokens],
        embeddings: Tensor | None = None,
        observe: Observer | None = None,
    ) -> Tensor:
        """Refuses a document to which the model replies with no label.

        An explainer's changed copies are scored whatever the reply.
        """
        totals = self._label_logits(tokens, embeddings, observe)
        if self._needs_label and any(isinstance(e, _Whole) and e.unchanged for e in tokens):
            check_later(totals.detach().logsumexp(1).exp(), partial(self._check_replies, tokens))
        return totals

    def _check_replies(self, tokens: Sequence[Tokens], chances: Any) -> None:
        doubtful = [
            (row, each)
            for row, each in enumerate(tokens)
            if chances[row] < NEGLIGIBLE and isinstance(each, _Whole) and each.unchanged
        ]
        if doubtful:
            with torch.no_grad():  # Again, since the embeddings or the attention may be changed.
                plain = self._label_logits(tokens)
            for row, each in doubtful:
                if reason := self._why_no_label(each, plain[row]):
                    raise XgameError(
                        f"{self.name} gives no label for {each.text[:60]!r}: {reason}. Spell "
                        "--labels as the model does, change --prompt, or leave this text out."
                    )

    def _why_no_label(self, tokens: Tokens, totals: Tensor) -> str | None:
        total = float(totals.double().logsumexp(0).exp())
        if not (self._needs_label and total < NEGLIGIBLE):
            return None
        return (
            f"the labels have a probability of {total:.1g} in all, and its reply starts with "
            f"{self._likeliest(tokens)!r}"
        )

    def _likeliest(self, tokens: Tokens) -> str:
        """The first token of the model's own reply."""
        rows = self.rows([tokens])
        with torch.no_grad(), self.prepared([tokens], rows, None):
            token = int(self._next_tokens(rows, (), None, None)[0, 0].argmax())
            return str(self.tokenizer.decode([token]))

    def plain(self, document: Document) -> Sequence[float] | None:
        prompt, totals = self._tokens(document).ids.tolist(), []
        for answer in self._answers:
            if self.config.is_encoder_decoder:
                reply = [self.core.generation_config.decoder_start_token_id, *answer[:-1]]
                inputs = {"input_ids": prompt, "decoder_input_ids": reply}
            else:
                inputs = {"input_ids": [*prompt, *answer[:-1]]}
            given = {name: torch.tensor([ids], device=self.device) for name, ids in inputs.items()}
            steps = self.model(**given).logits[0, -len(answer) :].cpu().double().log_softmax(-1)
            totals.append(steps[range(len(answer)), answer].sum())
        return torch.stack(totals).softmax(0).tolist()

    def twin(self, seed: int) -> Self:
        twin = super().twin(seed)
        twin._needs_label = False
        return twin

    def settings(self) -> Any:
        # The prompt as it is sent, since a chat template may insert today's date.
        query = "" if "{query}" in (self._prompt.template or "") else None
        start = self.core.generation_config.decoder_start_token_id
        return [super().settings(), self._framed(query), start]

    def _label_logits(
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
        shortest = min(len(each.ids) for each in tokens)
        starts = np.array([each.ids[:shortest] for each in tokens])[:, :-1]
        shared = int((starts == starts[0]).all(axis=0).cumprod().sum())
        with self.prepared(tokens, rows, None):
            if shared < _WORTH_SHARING:
                return self.run(rows, None)
            start = self.core.base_model(input_ids=rows.ids[:1, :shared], use_cache=True)
            ids, mask = rows.ids[:, shared:], rows.mask[:, shared:]
            rest = Rows(ids, mask, rows.lengths - shared, {}, rows.last_ids)
            return self._totals(rest, None, start[self._past])

    def tokenize(self, documents: Sequence[Document]) -> list[Tokens]:
        return [self._tokens(each) for each in documents]

    def _framed(self, query: str | None) -> str:
        """All that the model reads, with a mark in the text's place."""
        prompt = self._prompt.filled(_PLACE, query and query.replace(_PLACE, " "))
        if not self._chats:
            return prompt + "\nLabel:" * self._continues
        turn = [{"role": "user", "content": prompt}]
        chat: str = self.tokenizer.apply_chat_template(
            turn, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )
        before, asked, reply = chat.rpartition(prompt.strip())
        return before + asked + _thinking_closed(reply + f"{self._opening}\n" * bool(self._opening))

    def _tokens(self, document: Document) -> Tokens:
        before, _, after = self._framed(document.query).partition(_PLACE)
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
        return _Whole(fitted.ids, fitted.spans, {}, fitted.seen, None, document.text, fitted.ids)

    def run(self, rows: Rows, observe: Observer | None) -> Tensor:
        return self._totals(rows, observe, None)

    def _totals(self, rows: Rows, observe: Observer | None, start: Any) -> Tensor:
        steps = {stem: self._next_tokens(rows, stem, observe, start) for stem in self._stems}
        totals: list[Any] = []
        for answer in self._answers:
            stem = next(each for each in self._stems if each[: len(answer) - 1] == answer[:-1])
            totals.append(sum(steps[stem][:, step, token] for step, token in enumerate(answer)))
        return torch.stack(totals, dim=1)

    def _fp32_head(self) -> AbstractContextManager[None]:
        return fp32_head(self.core.get_output_embeddings(), 2**31, self.device)

    def _next_tokens(
        self, rows: Rows, stem: tuple[int, ...], observe: Observer | None, start: Any
    ) -> Tensor:
        """``[documents, len(stem) + 1, vocabulary]`` log-probabilities along a reply's start."""
        if self.config.is_encoder_decoder:
            start = self.core.generation_config.decoder_start_token_id
            replies = to_device([start, *stem], rows.ids.device).repeat(len(rows.ids), 1)
            with self._fp32_head():
                logits = self.call(rows, decoder_input_ids=replies).logits
            return torch.log_softmax(logits.float(), dim=-1)
        places = rows.lengths[:, None] - 1 + torch.arange(len(stem) + 1, device=rows.ids.device)

        def only_the_reply(_: Any, inputs: tuple[Tensor, ...]) -> Tensor:
            """Logits for every position would take gigabytes."""
            return inputs[0].take_along_dim(places[..., None].to(inputs[0].device), dim=1)

        rows, more = rows.followed_by(stem, {}), {}
        if start is not None:
            more = {self._past: (past := copy.deepcopy(start)), "use_cache": True}
            past.batch_repeat_interleave(len(rows.ids))
            rows = replace(rows, mask=pad(rows.mask, (past.get_seq_length(), 0), value=1))
        head = self.core.get_output_embeddings()
        with head.register_forward_pre_hook(on_this_thread(only_the_reply)), self._fp32_head():
            logits = self.watched(rows, observe, **more).logits
        return torch.log_softmax(logits.float(), dim=-1)


def load(name: str, options: ClassifierOptions) -> LanguageModel:
    Prompt(required_labels(options, "llm:"), options.prompt)
    return LanguageModel(*load_parts(name, options, _auto_class), options)


def _auto_class(config: Any) -> Any:
    return AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
