"""Runs a language model over prompts and their answers, with logits for the answers alone."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from xgame import Tokens, UsageError
from xgame_generation._attention import Watching
from xgame_generation._starts import Ids, Start, Starts, cache_of, common
from xgame_hf import core_of, quietly
from xgame_torch import Observer, Rows, device_of, fp32_head, frozen, log_odds, padded, to_device

_PASS_COSTS, _ELSEWHERE = {"cpu": 16}, 512
"""A pass costs as much as this many more tokens in one."""
_MOST_STEPS = 1024
"""The most tokens of answers that get logits at once, unless one answer has more."""


@dataclass(frozen=True)
class Exchange:
    """A prompt and its answer, of which the tokens from ``first`` up to ``stop`` are explained."""

    prompt: Tokens
    answer: tuple[int, ...]
    first: int = 0
    stop: int | None = None

    @cached_property
    def ids(self) -> Ids:
        """What a decoder reads."""
        return np.concatenate([self.prompt.ids, np.array(self.answer[:-1], np.int64)])

    @property
    def key(self) -> tuple[bytes, tuple[int, ...]]:
        return self.prompt.ids.tobytes(), self.answer


class Network:
    """A decoder, or an encoder-decoder. Except for `generate`, call it inside ``frozen``."""

    def __init__(self, model: Any) -> None:
        self.model, self.core = model, core_of(model)
        self.config, self.head = self.core.config, self.core.get_output_embeddings()
        if self.head is None or not self.core.can_generate():
            raise UsageError(
                f"A {type(self.core).__name__} generates no text. Load the model with "
                "AutoModelForCausalLM or AutoModelForSeq2SeqLM."
            )
        self.crosses: bool = self.config.is_encoder_decoder
        self.table = (self.core.get_encoder() if self.crosses else self.core).get_input_embeddings()
        settings = self.core.generation_config
        starts = settings.decoder_start_token_id, settings.bos_token_id, 0
        self.start_id = next(each for each in starts if each is not None)
        newer = "cache" in inspect.signature(self.core.forward).parameters
        self._past = "cache" if newer else "past_key_values"
        self.batches = False
        """Whether the rows of a pass leave each other alone."""
        self.starts: Starts | None = None
        """None unless a pass may go on from the keys and values of another."""

    @property
    def device(self) -> torch.device:
        return device_of(self.table if [*self.table.parameters()] else self.core)

    def rows(self, prompts: Sequence[Tokens]) -> Rows:
        return Rows.of(prompts, self.start_id, self.device)

    def generate(self, prompt: Tokens, most: int) -> list[int]:
        """The greedy answer. It is made alone, so that no batch can tip a close choice."""
        rows = self.rows([prompt])
        last = self.head.register_forward_pre_hook
        with frozen(self.model), quietly(), last(lambda _, inputs: inputs[0][:, -1:]):
            output = self.model.generate(
                input_ids=rows.ids,
                attention_mask=rows.mask,
                max_new_tokens=most,
                do_sample=False,
                num_beams=1,
                num_return_sequences=1,
                return_dict_in_generate=False,
            )
        return list(output[0, 1 if self.crosses else rows.ids.shape[1] :].tolist())

    def steps(
        self,
        exchanges: Sequence[Exchange],
        embeddings: Tensor | None = None,
        observe: Observer | None = None,
        cache: Any = None,
    ) -> Tensor:
        """``[exchanges, answer]``: the log-odds of each token of each answer, in one pass.

        A ``cache`` holds the first tokens of every prompt, and gains the rest.
        """
        rows = self.rows([each.prompt for each in exchanges])
        answers = padded([each.answer for each in exchanges], self.device)
        if any(each.prompt.erased is not None for each in exchanges):
            embeddings = self.table(rows.ids) if embeddings is None else embeddings
            embeddings = embeddings * rows.mask[..., None].to(embeddings)
        if self.crosses:
            with self._reading(rows, embeddings):
                encoded = self.core.get_encoder()(input_ids=rows.ids, attention_mask=rows.mask)
            # Cross-attention is told from self-attention by its shape, so the widths must differ.
            kept = answers.shape[1] - (answers.shape[1] != rows.ids.shape[1] or not observe)
            ids = pad(answers[:, :kept], (1, 0), value=self.start_id)
            inputs = {"encoder_outputs": encoded, "decoder_input_ids": ids}
            mask, starts = rows.mask, np.zeros(len(exchanges), np.int64)
        else:
            # No token attends to those after it, so padding on the right needs no mask.
            ids, known = padded([each.ids for each in exchanges], self.device), 0
            mask = pad(rows.mask | ~rows.real, (0, ids.shape[1] - rows.ids.shape[1]), value=1)
            if cache is not None:
                known = cache.get_seq_length()
            inputs = {"input_ids": ids[:, known:]}
            inputs |= {} if cache is None else {self._past: cache}
            starts = np.array([max(1, len(each.prompt.ids)) for each in exchanges]) - 1 - known
        with (
            self._logits_from(starts, answers.shape[1]),
            self._reading(rows, None if self.crosses else embeddings),
            self._watching(exchanges, observe, starts, ids.shape[1], mask.shape[1]),
        ):
            output = self.model(
                **inputs, attention_mask=mask, use_cache=cache is not None, return_dict=True
            )
        return log_odds(output.logits, answers)

    @contextmanager
    def _reading(self, rows: Rows, embeddings: Tensor | None) -> Iterator[None]:
        """The prompts have these embeddings in place of their own."""

        def hook(_: Any, __: Any, own: Tensor) -> Tensor:
            assert embeddings is not None
            width = rows.ids.shape[1]
            start = torch.where(rows.real[..., None], embeddings[:, :width].to(own), own[:, :width])
            return torch.cat([start, own[:, width:]], dim=1)

        with nullcontext() if embeddings is None else self.table.register_forward_hook(hook):
            yield

    @contextmanager
    def _logits_from(self, starts: Ids, count: int) -> Iterator[None]:
        """The head gets only so many positions of each row. All of them would take gigabytes."""
        places = starts[:, None, None] + np.arange(count)[:, None]

        def hook(_: Any, inputs: tuple[Tensor, ...]) -> Tensor:
            within = to_device(places.clip(max=inputs[0].shape[1] - 1), inputs[0].device)
            return inputs[0].take_along_dim(within, dim=1)

        with ExitStack() as stack:
            stack.enter_context(self.head.register_forward_pre_hook(hook))
            stack.enter_context(fp32_head(self.head, 2**31, self.device))
            yield

    def _watching(
        self,
        exchanges: Sequence[Exchange],
        observe: Observer | None,
        starts: Ids,
        queries: int,
        keys: int,
    ) -> Any:
        """The rows that are shown are all those after the context."""
        if observe is None:
            return nullcontext()
        asking = torch.zeros(len(exchanges), queries, dtype=torch.bool)
        reader = torch.zeros(asking.shape)
        for row, (each, start) in enumerate(zip(exchanges, starts.tolist(), strict=True)):
            after = np.flatnonzero(each.prompt.spans[:, 1]).max(initial=-1) + 1
            asking[row, min(after, start) :] = True
            reader[row, start + each.first : start + (each.stop or len(each.answer))] = 1
        reader /= reader.sum(dim=1, keepdim=True)
        return Watching(observe, asking, to_device(reader, self.device), keys)

    def plain_steps(self, exchanges: Sequence[Exchange]) -> list[Tensor]:
        """Like `steps`, where nothing looks into the model. No start is computed twice."""
        distinct = {each.key: each for each in exchanges}
        left = [distinct[key] for key in sorted(distinct, reverse=True)]
        found: dict[Any, Tensor] = {}
        if self.starts is not None:
            kind = self.device.type
            self.starts.valid_for(
                torch.is_autocast_enabled(kind) and torch.get_autocast_dtype(kind)
            )
        while left:
            group, known, source = self._next_pass(left)
            cache = None if self.starts is None else cache_of(source, known, len(group))
            found.update(zip((e.key for e in group), self.steps(group, cache=cache), strict=True))
            for row, each in enumerate(group):
                if self.starts is not None:
                    self.starts.add(Start.of(each.prompt.ids, cache, row), source)
        return [found[each.key] for each in exchanges]

    def _next_pass(self, left: list[Exchange]) -> tuple[list[Exchange], int, Start | None]:
        """Take rows off the end while one pass is cheaper than several. They share a start."""
        group = [left.pop()]
        known, source = self._known(group[0])
        spare, apart = _PASS_COSTS.get(self.device.type, _ELSEWHERE), len(group[0].ids) - known
        while left and self.batches:
            more = [*group, new := left[-1]]
            alike = common(new.prompt.ids[:-1], group[-1].prompt.ids) * (self.starts is not None)
            apart += spare + len(new.ids) - max(alike, self._known(new)[0])
            together = len(more) * (max(len(each.ids) for each in more) - min(known, alike))
            if together > apart or len(more) * max(len(e.answer) for e in more) > _MOST_STEPS:
                break
            known = min(known, alike)
            group.append(left.pop())
        return group, known, source

    def _known(self, exchange: Exchange) -> tuple[int, Start | None]:
        """How many tokens need not be computed, and the pass that has them."""
        if self.starts is None:
            return 0, None
        known, source = self.starts.longest(exchange.prompt.ids[:-1])
        # After a start, attention takes a mask and cannot skip its upper half. At about six times
        # the model's width in tokens, it costs as much as all else.
        length, even = len(exchange.ids), 6 * getattr(self.table, "embedding_dim", 1024)
        return (known, source) if 2 * known * (even + length) > length**2 else (0, None)
