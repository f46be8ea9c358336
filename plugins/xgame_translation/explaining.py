"""Translates and explains sentences, shard by shard, through the cache."""

import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from time import perf_counter
from types import SimpleNamespace
from typing import Any

import numpy as np

from xgame import ClassifierOptions, UsageError, XgameError, progress
from xgame.toolkit import Cache, Forecast, blaming, digest, of_code
from xgame_models.translating import most_tokens
from xgame_translation import explainers, translators
from xgame_translation.protocols import Translator
from xgame_translation.view import ROWS, Floats, Sentence, View

OUTPUT = ""
"""Stands for the translation among the explainers' names."""

Found = tuple[Floats, float]
"""One sentence's output ids, or ``[steps, words]`` scores; and the seconds that they took."""
Shard = tuple[list[Sentence], list[list[int]] | None, list[str]]


@dataclass
class Work:
    """What to do with each shard. It can be pickled if the translator was given as a spec."""

    source: Any
    options: ClassifierOptions
    prefix: str | None
    seed: int
    translator: Translator
    explainers: Mapping[str, Any] = field(default_factory=dict)

    @property
    def model(self) -> Any:
        """What an executor asks for."""
        return SimpleNamespace(options=self.options)

    def __reduce__(self) -> Any:
        if not isinstance(self.source, str):
            raise UsageError("Workers load the translator for themselves, so give it as a spec.")
        return _again, (
            self.source,
            self.options,
            self.prefix,
            self.seed,
            self.explainers,
            self.fingerprint,
        )

    @cached_property
    def fingerprint(self) -> str | None:
        own = getattr(self.translator, "fingerprint", lambda: None)()
        return None if own is None else f"{digest(own):016x}"

    def __call__(self, shard: Shard) -> dict[str, list[Found]]:
        sentences, outputs, wanted = shard
        found, started = {}, perf_counter()
        if outputs is None:
            with blaming("The translator"):
                tokens = [each.tokens for each in sentences]
                outputs = self.translator.translate(
                    tokens, [most_tokens(len(t.ids)) for t in tokens]
                )
            share = (perf_counter() - started) / len(sentences)
            found[OUTPUT] = [(np.array(each, float), share) for each in outputs]
        shapes = [(len(ids), len(each.spans)) for ids, each in zip(outputs, sentences, strict=True)]
        real = [i for i, shape in enumerate(shapes) if all(shape)]
        for name in wanted:
            started, scores = perf_counter(), [np.zeros(shape) for shape in shapes]
            with blaming(f"The explainer {name}"):
                view = View(
                    self.translator,
                    [sentences[i] for i in real],
                    [outputs[i] for i in real],
                    self.seed,
                )
                given = explainers.build(self.explainers[name]).explain(view) if real else []
                for i, each in zip(real, given, strict=True):
                    scores[i] = np.array(each, dtype=float)
                    if scores[i].shape != shapes[i] or not np.isfinite(scores[i]).all():
                        raise XgameError(
                            f"For {sentences[i].text[:60]!r}, the explainer {name} must give "
                            f"finite scores of shape {shapes[i]}: a row for each output token."
                        )
            share = (perf_counter() - started) / len(sentences)
            found[name] = [(each, share) for each in scores]
        return found

    def shelf(self, name: str) -> str | None:
        """Where the results stand in the cache. None if something has no fingerprint."""
        given = self.explainers.get(name, explainers.RANDOM)
        built = explainers.build(given)
        own = getattr(built, "fingerprint", lambda: None)()
        named = isinstance(given, str) and given.partition(":")[0] in explainers.BUILT_IN
        if self.fingerprint is None or not (named or own):
            return None
        code = [of_code(each) for each in (self, self.translator, built)]
        about = name and [given if isinstance(given, str) else None, own, self.seed]
        return f"translation-{digest(self.fingerprint, code, about):016x}"


def _again(source: str, options: ClassifierOptions, prefix: str | None, *rest: Any) -> Work:
    seed, chosen, fingerprint = rest
    work = Work(
        source, options, prefix, seed, translators.load_again(source, options, prefix), chosen
    )
    if work.fingerprint != fingerprint:
        raise XgameError(f"A worker finds other weights under {source}. Give every node the same.")
    return work


def run(
    work: Work, sentences: Sequence[Sentence], cache: Cache, mapper: Callable[..., Any] = map
) -> dict[str, list[Found]]:
    """By explainer, and under `OUTPUT` the translations: an item for each sentence."""
    keys = [digest(each.text).to_bytes(8) for each in sentences]
    shelves = {name: work.shelf(name) for name in (OUTPUT, *work.explainers)}
    found: dict[str, dict[int, Found]] = {}
    for name, shelf in shelves.items():
        stored = cache.get(shelf, keys) if shelf else {}
        found[name] = {i: _unpacked(stored[key]) for i, key in enumerate(keys) if key in stored}
    order = sorted(range(len(keys)), key=lambda i: (len(sentences[i].tokens.ids), keys[i]))
    plan = []
    for start in np.random.default_rng(0).permutation(range(0, len(order), ROWS)).tolist():
        alike: dict[tuple[str, ...], list[int]] = {}
        for i in order[start : start + ROWS]:
            # Scores are of one translation, so they go if it is made anew.
            lacking = (n for n in found if i not in found[n] or i not in found[OUTPUT])
            alike.setdefault(tuple(lacking), []).append(i)
        plan += [(names, indexes) for names, indexes in alike.items() if names]
    shards = [
        (
            [sentences[i] for i in indexes],
            None if OUTPUT in names else [ids_of(found[OUTPUT][i]) for i in indexes],
            [name for name in names if name != OUTPUT],
        )
        for names, indexes in plan
    ]
    total = sum(len(indexes) for _, indexes in plan)
    forecast = Forecast(total, total, lambda: None)
    with progress("Translating and explaining", total) as advance:
        for (_, indexes), part in zip(plan, mapper(work, shards) if plan else (), strict=True):
            entries: dict[tuple[str, bytes], bytes] = {}
            for name, results in part.items():
                found[name].update(zip(indexes, results, strict=True))
                if shelf := shelves[name]:
                    entries |= {(shelf, keys[i]): _packed(found[name][i]) for i in indexes}
            cache.put(entries)
            forecast.advance(len(indexes), starting=mapper is not map and indexes is plan[0][1])
            advance(len(indexes))
    return {name: [own[i] for i in range(len(keys))] for name, own in found.items()}


def ids_of(output: Found) -> list[int]:
    return [int(each) for each in output[0]]


def _packed(found: Found) -> bytes:
    file = io.BytesIO()
    for part in found:
        np.save(file, part)
    return file.getvalue()


def _unpacked(packed: bytes) -> Found:
    file = io.BytesIO(packed)
    return np.load(file), float(np.load(file))
