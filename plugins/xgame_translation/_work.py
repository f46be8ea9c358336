"""Translates and explains one shard of sentences."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from time import perf_counter
from typing import Any

import numpy as np

from xgame import ClassifierOptions, UsageError, XgameError
from xgame.toolkit import blaming, digest
from xgame_models._translating import most_tokens
from xgame_translation import _explainers, _translators
from xgame_translation._protocols import Translator
from xgame_translation._view import Floats, Sentence, View

OUTPUT = ""
"""Stands for the translation among the explainers' names."""

Found = tuple[Floats, float]
"""One sentence's output ids, or ``[steps, words]`` scores; and the seconds that they took."""
Shard = tuple[list[Sentence], list[list[int]] | None, list[str]]
"""Sentences, their translations if those are known, and the explainers that are wanted."""


@dataclass
class Work:
    """What to do with each shard. It can be pickled if the translator was given as a spec."""

    source: Any
    options: ClassifierOptions
    prefix: str | None
    translator: Translator
    seed: int
    explainers: Mapping[str, Any] = field(default_factory=dict)
    precision: str = "fp32"
    """Of the explainers' passes. Translations are always made in fp32."""

    @property
    def device(self) -> str | None:
        return self.options.device

    @cached_property
    def fingerprint(self) -> str | None:
        own = getattr(self.translator, "fingerprint", lambda: None)()
        return None if own is None else f"{digest(own):016x}"

    def __reduce__(self) -> Any:
        if not isinstance(self.source, str):
            raise UsageError("Workers load the translator for themselves, so give it as a spec.")
        rest = self.seed, self.explainers, self.precision
        return _again, ((self.source, self.options, self.prefix), self.fingerprint, rest)

    def sentences(self, texts: list[str]) -> list[Sentence]:
        with blaming("The translator"):
            return list(map(Sentence, texts, self.translator.tokenize(texts)))

    def __call__(self, shard: Shard) -> dict[str, list[Found]]:
        sentences, outputs, wanted = shard
        found, started = {}, perf_counter()
        if outputs is None:
            tokens = [each.tokens for each in sentences]
            with blaming("The translator"):
                limits = [most_tokens(len(each.ids)) for each in tokens]
                outputs = self.translator.translate(tokens, limits)
            share = (perf_counter() - started) / len(sentences)
            found[OUTPUT] = [(np.array(each, float), share) for each in outputs]
        for name in wanted:
            started, scores = perf_counter(), self._scores(name, sentences, outputs)
            found[name] = [(each, (perf_counter() - started) / len(scores)) for each in scores]
        return found

    def _scores(
        self, name: str, sentences: list[Sentence], outputs: list[list[int]]
    ) -> list[Floats]:
        scores = [np.zeros((len(o), len(s.spans))) for o, s in zip(outputs, sentences, strict=True)]
        real = [i for i, each in enumerate(scores) if each.size]
        with blaming(f"The explainer {name}"):
            some, ids = [sentences[i] for i in real], [outputs[i] for i in real]
            view = View(self.translator, some, ids, self.seed, self.precision)
            given = _explainers.build(self.explainers[name]).explain(view) if real else []
            for i, each in zip(real, given, strict=True):
                shape, scores[i] = scores[i].shape, np.array(each, dtype=float)
                if scores[i].shape != shape or not np.isfinite(scores[i]).all():
                    raise XgameError(
                        f"For {sentences[i].text[:60]!r}, the explainer {name} must give "
                        f"finite scores of shape {shape}: a row for each output token."
                    )
        return scores


def _again(
    spec: tuple[str, ClassifierOptions, str | None], fingerprint: str | None, rest: Any
) -> Work:
    work = Work(*spec, _translators.load_again(*spec), *rest)
    if work.fingerprint != fingerprint:
        raise XgameError(f"A worker finds other weights under {spec[0]}. Give every node the same.")
    return work


def ids_of(output: Found) -> list[int]:
    return [int(each) for each in output[0]]
