"""`evaluate` and `explain` for a translator: from the user's arguments to the results."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from time import perf_counter
from typing import Any

import numpy as np

import xgame
from xgame import ClassifierOptions, Run, UsageError, XgameError, notice
from xgame.toolkit import Arena, Layout, Played, conclude, parse_name
from xgame_translation import _explainers, _explaining, _measures, _translators
from xgame_translation._explainers import NO_WORDS, RANDOM
from xgame_translation._game import Game, Record, describe, picks_of
from xgame_translation._layperson import Paper
from xgame_translation._protocols import Layperson
from xgame_translation._view import View, device_of
from xgame_translation._work import OUTPUT, Work, ids_of

LOADING = ("device", "precision", "revision", "subfolder", "trust_remote_code")
_LEGEND = [
    "For each output token, an explainer picks k source words. CSR is how often the layperson "
    "guesses that token from them and from the earlier output. It measures communication, and not "
    "faithfulness.",
    "Beats random: the lead over as many random words is too large to be chance.",
    "Baselines: the same game with no words, with random words and with all words.",
]


def _work(model: Any, given: Any, prefix: str | None, seed: int, options: dict[str, Any]) -> Work:
    """Takes the options of loading out of ``options``."""
    loading = ClassifierOptions(**{name: options.pop(name) for name in LOADING if name in options})
    for name in options.keys() & {"label_map", *(each.name for each in fields(ClassifierOptions))}:
        raise UsageError(f"The option {name} does not apply to a translator. Drop it.")
    model = os.fspath(model) if isinstance(model, os.PathLike) else model
    translator = _translators.load(model, loading, prefix)
    chosen = _explainers.choose(given, translator)
    return Work(model, loading, prefix, translator, seed, chosen, loading.precision)


def _settle(work: Work, text: str, arena: Arena) -> None:
    """Under "auto", time a pass over some copies of a typical sentence in each precision."""
    if work.precision == "auto":
        sentences = work.sentences([text])
        ids = [ids_of(each) or [0] for each in work((sentences, None, []))[OUTPUT]]

        def trial(precision: str) -> None:
            view = View(work.translator, sentences, ids, work.seed, precision)
            view.log_odds_without([np.zeros((8, len(view.words[0])))])

        opens = hasattr(work.translator, "forward")
        work.precision = arena.fastest(trial, device_of(work.translator)) if opens else "fp32"


def explain(
    model: Any,
    text: str,
    explainers: Any = None,
    *,
    k: int = 5,
    prefix: str | None = None,
    seed: int = 0,
    **options: Any,
) -> list[Record]:
    """For each explainer: the translation of one sentence, and each token's scores and message."""
    if k < 0 or seed < 0 or not xgame.split_words(text):
        raise UsageError("Give a text with a word in it, and a k and a seed of 0 or more.")
    work = _work(model, explainers, prefix, seed, options)
    for name in options:
        raise UsageError(f"Unknown option {name!r}. Choose from: {', '.join(LOADING)}.")
    work = replace(work, explainers=work.explainers or {RANDOM: RANDOM})
    (sentence,) = work.sentences([text])
    with Arena(cache=False) as arena:
        _settle(work, text, arena)
        record = describe(work, sentence, _explaining.run(work, [sentence], arena), 0)
    found = []
    for name, scores in record.pop("scores").items():
        own = None if _explainers.selects(work.explainers[name]) else k
        picks = picks_of(np.array(scores).reshape(len(scores), len(sentence.words)), own)
        messages = [[sentence.words[place] for place in step] for step in picks]
        found.append({"explainer": name, **record, "scores": scores, "messages": messages})
    return found


def evaluate(
    model: Any,
    data: Any = None,
    explainers: Any = None,
    *,
    k: int | Iterable[int] = (0, 1, 3, 5),
    layperson: Any = "paper",
    prefix: str | None = None,
    audit: bool = False,
    seed: int = 0,
    budget: Any = None,
    cache: bool = True,
    out: str | os.PathLike[str] | bool | None = None,
    workers: int | None = None,
    ray: str | None = None,
    executor: Any = None,
    **options: Any,
) -> Run:
    """Score how well explainers convey a translator's decisions. See `xgame.evaluate`."""
    ks = sorted({*(k if isinstance(k, Iterable) else [k])} - {0})
    if not ks or not all(isinstance(each, int) and each > 0 for each in ks):
        raise UsageError(f"-k takes whole numbers, one of them above 0, but it is {k!r}.")
    with Arena(
        budget=budget, cache=cache, out=out, workers=workers, ray=ray, executor=executor
    ) as arena:
        named = isinstance(layperson, str)
        reader = parse_name(layperson, {"paper": Paper}, "layperson", True) if named else layperson
        if not isinstance(reader, Layperson):
            raise UsageError(f"{layperson!r} is not a layperson: it needs fit and predict.")
        work = _work(model, explainers, prefix, seed, options)
        if not hasattr(work.translator, "forward") and (
            audit or work.precision not in ("fp32", "auto")
        ):
            raise UsageError("This translator cannot be looked into. Drop --audit and --precision.")
        dataset = _read(data, getattr(work.translator, "dataset", {}), options | {"seed": seed})
        layout = Layout.of(dataset, seed)
        name = work.source if isinstance(work.source, str) else getattr(work.translator, "name", "")
        settings = {
            "classifier": name or type(work.translator).__name__,
            "details": getattr(work.translator, "details", None),
            "precision": work.precision,
            "explainers": list(work.explainers),
            "k": ks,
            "layperson": layperson if named else type(reader).__name__,
            "limit": options.get("limit"),
        }
        work.explainers = {**work.explainers, RANDOM: RANDOM}
        match = _Match(work, arena, reader, settings, audit)
        return arena.play(match.play, dataset, layout, settings, work.fingerprint)


def _read(data: Any, remembered: Record, options: dict[str, Any]) -> Any:
    """Only the sources are read. A column named source is the text, unless another is named."""
    given = {key: value for key, value in options.items() if value not in (None, ())}
    if data is None:
        data, given = remembered.get("source"), remembered.get("options", {}) | given
    if data is None:
        raise UsageError("Name the source sentences with --data.")
    given |= {"query_column": "none", "label_column": "none"}
    dataset = None
    if "text_column" not in given:
        with suppress(XgameError):
            dataset = xgame.read_data(data, text_column="source", **given)
    dataset = dataset or xgame.read_data(data, **given)
    dataset.announce()
    return dataset


@dataclass(frozen=True)
class _Match:
    work: Work
    arena: Arena
    layperson: Layperson
    settings: Record
    audit: bool

    def play(self, layout: Layout) -> Played:
        texts, started = [each.text for each in layout.documents], perf_counter()
        _settle(self.work, sorted(texts, key=len)[len(texts) // 2], self.arena)
        sentences = self.work.sentences(texts)
        found = _explaining.run(self.work, sentences, self.arena)
        seconds, game = perf_counter() - started, Game(self.work, layout, sentences, found)
        game.play(self.settings["k"], self.layperson)
        results, comparisons = game.results(self.settings["layperson"])
        for row, result in zip(game.rows, results, strict=True):
            if self.audit and row.name in found:
                result["audit"] = {"faithfulness": _measures.faithfulness(game, row)}
        if truncated := sum(each.tokens.seen is not None for each in sentences[: layout.scored]):
            notice(
                f"Truncated {truncated:,} scored sentences. Words that were cut are never picked."
            )
        summary = {
            "task": "translation",
            "legend": _LEGEND,
            "classifier": {"name": self.settings["classifier"], "labels": None, "accuracy": None},
            "data": {"truncated": truncated},
            "results": results,
            "comparisons": comparisons,
            "conclusion": _conclusion(results, comparisons, self.settings["k"]),
            "precision": _measures.agreement(game, max(self.settings["k"]), self.arena),
            "model_labelled": False,
            "audited": self.audit,
        }
        return Played(summary, game.documents, seconds)


def _conclusion(results: list[Record], comparisons: list[Record], ks: Sequence[int]) -> Record:
    found = conclude(results, comparisons, ks, False, ("translator", "output token"))
    rows = [r for r in results if not r["baseline"] and r["k"] in (found["k"], None)]
    ahead = ", ".join(row["explainer"] for row in rows if row["beats_no_words"]) or "no explainer"
    silent = next(row["csr"] for row in results if row["explainer"] == NO_WORDS)
    notes = [note for note in found["notes"] if "could not be checked" not in note] + [
        f"The earlier output alone gives {silent:.1%}. Surely above that: {ahead}.",
        "The checks for cheating do not run on translations.",
    ]
    return found | {"notes": notes, "text": " ".join([found["headline"], *notes])}
