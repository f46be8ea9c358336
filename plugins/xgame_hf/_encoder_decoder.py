"""A Hugging Face encoder-decoder as a translator."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModelForSeq2SeqLM

from xgame import ClassifierOptions, Document, Tokens, UsageError, notice
from xgame_hf._attention import eager
from xgame_hf._parts import load_parts
from xgame_hf._state import quietly
from xgame_hf._tokens import identity, length_limit, tokenize
from xgame_torch import LOCK, Rows, device_of, fingerprint_of, frozen, padded

_USUAL_TASK = "translation_en_to_de"
_LONGEST = 256


class EncoderDecoder:
    """A model like T5 or Marian, behind the protocol `xgame_translation.Translator`."""

    offers = ("attention", "gradients")

    def __init__(self, model: Any, tokenizer: Any, prefix: str | None) -> None:
        if not model.config.is_encoder_decoder:
            raise UsageError(f"A {type(model).__name__} is no encoder-decoder. Choose one like T5.")
        self.model = model
        """The transformers model."""
        self.tokenizer = tokenizer
        self.name = model.config.name_or_path
        """The model's Hub id or folder."""
        self.device, self.pad_id = device_of(model.get_input_embeddings()), tokenizer.pad_token_id
        self.mask_id = tokenizer.mask_token_id
        tasks = getattr(model.config, "task_specific_params", None) or {}
        if prefix is None and (prefix := tasks.get(_USUAL_TASK, {}).get("prefix", "")):
            notice(f"Each sentence follows {prefix!r}. For another task, give --prefix.")
        self._prefix = prefix or ""
        self.details = {"prefix": self._prefix}
        """The settings to record with a run: the task ``prefix``."""
        self._limit = min(length_limit(model, tokenizer) or _LONGEST, _LONGEST)
        settings = model.generation_config
        start = settings.decoder_start_token_id
        forced = getattr(settings, "forced_bos_token_id", None)  # Such as a language's tag.
        self._start: list[Any] = [
            settings.bos_token_id if start is None else start,
            *[forced] * (forced is not None),
        ]
        self._ends = set(np.ravel(settings.eos_token_id).tolist())

    @classmethod
    def load(cls, name: str, options: ClassifierOptions, prefix: str | None) -> Self:
        """From a Hub id or a folder."""
        return cls(*load_parts(name, options, AutoModelForSeq2SeqLM), prefix)

    def fingerprint(self) -> str | None:
        """A hash of the weights, configuration, tokenizer, prefix and length limit."""
        with LOCK:
            parts = [each.to_dict() for each in (self.model.config, self.model.generation_config)]
            return fingerprint_of(
                self.model, [parts, identity(self.tokenizer), self._prefix, self._limit]
            )

    def tokenize(self, sentences: Sequence[str]) -> list[Tokens]:
        shift, found = len(self._prefix), []
        whole = [Document(self._prefix + text) for text in sentences]
        for tokens in tokenize(self.tokenizer, whole, None):
            spans = (tokens.spans - shift).clip(min=0)
            found.append(replace(tokens, spans=spans, extras={}).cut_to(self._limit))
        return found

    def pieces(self, ids: Sequence[int]) -> list[str]:
        """The tokenizer's token for each id."""
        with LOCK:
            names = self.tokenizer.convert_ids_to_tokens(list(ids))
        return [name or f"<{number}>" for name, number in zip(names, ids, strict=True)]

    def text(self, ids: Sequence[int]) -> str:
        """The decoded text, without special tokens."""
        with LOCK:
            return str(self.tokenizer.decode(list(ids), skip_special_tokens=True))

    def _inputs(self, tokens: Sequence[Tokens]) -> dict[str, Tensor]:
        rows = Rows.of(tokens, self.tokenizer.pad_token_id or 0, self.device)
        return {"input_ids": rows.ids, "attention_mask": rows.mask}

    def translate(self, tokens: Sequence[Tokens], limits: Sequence[int]) -> list[list[int]]:
        """The ids of each greedy translation, without start and end tokens, cut at its limit."""
        room = (getattr(self.model.config, "max_position_embeddings", None) or 10**6) - 2
        # One more than is kept, since some models force an end at the batch's last step.
        most, greedy = (
            min(max(limits) + len(self._start), room),
            {"num_beams": 1, "do_sample": False},
        )
        with frozen(self.model), quietly():
            rows = self.model.generate(**self._inputs(tokens), max_new_tokens=most, **greedy)
        outputs = []
        for row, limit in zip(rows[:, len(self._start) :].tolist(), limits, strict=True):
            end = next((at for at, each in enumerate(row) if each in self._ends), len(row))
            outputs.append(row[: min(end, limit)])
        return outputs

    def forward(
        self,
        tokens: Sequence[Tokens],
        outputs: Sequence[Sequence[int]],
        swap: Callable[[Tensor], Tensor] | None = None,
        attention: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """The logits under teacher forcing, and the cross-attention if ``attention`` is set.

        `xgame_translation.Translator` gives the shapes and the meaning of ``swap``.
        """
        inputs, first = self._inputs(tokens), len(self._start) - 1
        earlier = padded([[*self._start, *each[:-1]] for each in outputs], self.device)
        with frozen(self.model), ExitStack() as stack:
            if attention:
                stack.enter_context(eager(self.model))
            encoder = self.model.get_encoder()
            with encoder.get_input_embeddings().register_forward_hook(
                lambda _, __, out: swap and swap(out)
            ):
                encoded = encoder(**inputs)
            found = self.model(
                encoder_outputs=encoded,
                attention_mask=inputs["attention_mask"],
                decoder_input_ids=earlier,
                output_attentions=attention,
                use_cache=False,
            )
        weights = torch.stack(found.cross_attentions, dim=1)[:, :, :, first:] if attention else None
        return found.logits[:, first:], weights
