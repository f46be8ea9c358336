"""`evaluate` and `explain` for a translator: those of xgame, with the defaults of translation."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any, Unpack

import xgame
from xgame import ClassifierOptions, Run, UsageError, XgameError
from xgame.toolkit import collecting_notices, limited
from xgame_translation import _explainers, _task
from xgame_translation._guesser import TokenGuesser


class _Keywords(xgame.ClassifierKeywords, xgame.ColumnKeywords):
    """The options for the model and the data, less the seed."""


@dataclass(frozen=True)
class _Loader:
    """Loads the task with a prefix, in this process or in a worker."""

    prefix: str | None

    def __call__(self, source: Any, options: ClassifierOptions) -> _task.TranslationTask:
        return _task.load(source, options, self.prefix)


def _loading(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are about the model."""
    if options.get("label_map") is not None:
        raise UsageError("The option label_map does not apply to a translator. Drop it.")
    return {
        each.name: options[each.name] for each in fields(ClassifierOptions) if each.name in options
    }


@limited
def explain(
    model: Any,
    text: str,
    explainers: Any = None,
    *,
    k: int = 5,
    prefix: str | None = None,
    seed: int = 0,
    **options: Unpack[_Keywords],
) -> list[dict[str, Any]]:
    """For each explainer: the translation of one sentence, and each token's scores and message."""
    if k < 0 or seed < 0 or not xgame.split_words(text):
        raise UsageError("Give a text with a word in it, and a k and a seed of 0 or more.")
    task = _task.load(model, ClassifierOptions(**_loading(options)), prefix)
    chosen = _explainers.by_name(explainers or task.default_explainers)
    if chosen.pop("all", None):
        chosen |= _explainers.by_name(task.all_explainers or ["random"])
    found = xgame.explain(task, text, chosen, k=k, seed=seed, **options)
    (tokens,) = task.tokenize([xgame.Document(text)])
    spans = [
        span
        for span in xgame.word_spans(text).tolist()
        if not tokens.seen or span[1] <= tokens.seen[1]
    ]
    records = []
    for name in chosen:
        steps = [each for each in found if each.explainer == name]
        records.append(
            {
                "explainer": name,
                "text": text,
                **task.describe([each.decision for each in steps]),
                "output": [each.prediction for each in steps],
                "truncated": tokens.seen is not None,
                "words": spans,
                "scores": [[word["score"] for word in each.words[: len(spans)]] for each in steps],
                "messages": [_strongest_first(each.words) for each in steps],
            }
        )
    return records


def _strongest_first(words: Iterable[xgame.Word]) -> list[str]:
    """The picked words, by the magnitude of their scores."""
    picked = (word for word in words if word["picked"])
    return [word["text"] for word in sorted(picked, key=lambda word: -abs(word["score"] or 0))]


@limited
def evaluate(
    model: Any,
    data: Any = None,
    explainers: Any = None,
    *,
    k: int | Iterable[int] = (0, 1, 3, 5),
    layperson: Any = "paper",
    metric: Any = None,
    prefix: str | None = None,
    audit: bool = False,
    seed: int = 0,
    budget: Any = None,
    cache: bool = True,
    out: str | os.PathLike[str] | bool | None = None,
    workers: int | None = None,
    ray: str | None = None,
    executor: Any = None,
    **options: Unpack[_Keywords],
) -> Run:
    """Score how well explainers convey a translator's decisions. See `xgame.evaluate`."""
    ks = sorted({*(k if isinstance(k, Iterable) else [k])} - {0})
    if not ks or not all(isinstance(each, int) and each > 0 for each in ks):
        raise UsageError(f"-k takes whole numbers, one of them above 0, but it is {k!r}.")
    guesser = TokenGuesser(layperson)
    guesser.layperson  # noqa: B018  A wrong name is refused before a model loads.
    return xgame.evaluate(
        model,
        data,
        _explainers.by_name(explainers),
        task=_Loader(prefix),
        k=ks,
        layperson="vectors" if layperson == "paper" else guesser,  # The default is the task's own.
        metric=metric,
        audit=audit,
        seed=seed,
        budget=budget,
        cache=cache,
        out=out,
        workers=workers,
        ray=ray,
        executor=executor,
        **{**options, **_columns(data, options)},
    )


def _columns(data: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """Only the sources are read. A column named source is the text, unless another is named."""
    columns: dict[str, Any] = {"query_column": "none", "label_column": "none"}
    for name in (name for name in columns if options.get(name) not in (None, "none")):
        xgame.notice(f"--{name.replace('_', '-')} has no effect: only the sources are read.")
    reading = {name: options[name] for name in options.keys() - _loading(options).keys()}
    if data is not None and options.get("text_column") in (None, ()):
        trial: dict[str, Any] = {"text_column": "source", "limit": 1}
        with suppress(XgameError), collecting_notices(quiet=True):
            xgame.read_data(data, **reading | columns | trial)
            columns["text_column"] = "source"
    return columns
