"""`evaluate` and `explain` for a translator: from the user's arguments to the results."""

import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

import xgame
from xgame import ClassifierOptions, Run, UsageError, XgameError, notice, toolkit
from xgame.toolkit import Cache, Layout, TooFew
from xgame_translation import explainers as lineup
from xgame_translation import explaining, translators
from xgame_translation.explaining import Work
from xgame_translation.game import Game, Record, describe, picks_of
from xgame_translation.layperson import Paper
from xgame_translation.protocols import Layperson
from xgame_translation.view import Sentence

_LEGEND = [
    "For each output token, an explainer picks k source words. CSR is how often the layperson "
    "guesses that token from them and from the earlier output. It measures communication, and not "
    "faithfulness.",
    "Beats random: the lead over as many random words is too large to be chance.",
    "Baselines: the same game with no words, with random words and with all words.",
]


def _work(model: Any, given: Any, prefix: str | None, seed: int, options: dict[str, Any]) -> Work:
    """Takes the options of loading out of ``options``."""
    loading = ClassifierOptions(
        **{k: options.pop(k) for k in ("device", "trust_remote_code") if k in options}
    )
    model = os.fspath(model) if isinstance(model, os.PathLike) else model
    translator = translators.load(model, loading, prefix)
    return Work(model, loading, prefix, seed, translator, lineup.choose(given, translator))


def _sentences(work: Work, texts: Sequence[str]) -> list[Sentence]:
    with toolkit.blaming("The translator"):
        return list(map(Sentence, texts, work.translator.tokenize(texts)))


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
    work = replace(work, explainers=work.explainers or {lineup.RANDOM: lineup.RANDOM})
    (sentence,) = _sentences(work, [text])
    record = describe(work, sentence, explaining.run(work, [sentence], Cache(None)), 0)
    found = []
    for name, scores in record.pop("scores").items():
        own = None if getattr(lineup.build(work.explainers[name]), "selects", False) else k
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
    seed: int = 0,
    budget: Any = None,
    cache: bool = True,
    out: str | os.PathLike[str] | bool | None = None,
    workers: int | None = None,
    ray: str | None = None,
    **options: Any,
) -> Run:
    """Score how well explainers convey a translator's decisions. See `xgame.evaluate`."""
    ks = sorted({*(k if isinstance(k, Iterable) else [k])} - {0})
    if not ks or not all(isinstance(each, int) and each > 0 for each in ks):
        raise UsageError(f"-k takes whole numbers, one of them above 0, but it is {k!r}.")
    time = None if budget is None else toolkit.Budget.of(budget)
    with xgame.collecting_notices() as notices, ExitStack() as stack:
        named = isinstance(layperson, str)
        reader = (
            xgame.parse_name(layperson, {"paper": Paper}, "layperson", True) if named else layperson
        )
        if not isinstance(reader, Layperson):
            raise UsageError(f"{layperson!r} is not a layperson: it needs fit and predict.")
        executor = toolkit.choose_executor(None, workers, ray, stack)
        work = _work(model, explainers, prefix, seed, options)
        dataset = _read(data, getattr(work.translator, "dataset", {}), options | {"seed": seed})
        splits = {name: split.documents for name, split in dataset.splits.items()}
        layout = toolkit.lay_out(splits)
        name = (
            work.source if isinstance(work.source, str) else getattr(work.translator, "name", None)
        )
        settings = {
            "classifier": name or type(work.translator).__name__,
            "details": getattr(work.translator, "details", None),
            "explainers": list(work.explainers),
            "k": ks,
            "layperson": layperson if named else type(reader).__name__,
            "limit": options.get("limit"),
            "budget": time and time.seconds,
            "seed": seed,
        }
        texts = sorted(
            (d.text, str(d.group), i < layout.scored) for i, d in enumerate(layout.documents)
        )
        fingerprints = {"classifier": work.fingerprint, "data": f"{toolkit.digest(texts):016x}"}
        identity = {"settings": settings, "fingerprints": fingerprints}
        folder = toolkit.claim_folder(out, identity)
        store = Cache(toolkit.default_path() if cache else None)
        stack.callback(store.close)
        work.explainers = {**work.explainers, lineup.RANDOM: lineup.RANDOM}
        most = max(len(splits[name]) for name in layout.splits)

        def attempt(size: int, _: bool) -> tuple[Any, float]:
            started = perf_counter()
            try:
                sampled = {name: toolkit.sample(splits[name], size, seed) for name in layout.splits}
                part = layout if size == most else toolkit.lay_out(sampled)
                sentences = _sentences(work, [each.text for each in part.documents])
                found = explaining.run(work, sentences, store, executor.map if executor else map)
                seconds, game = perf_counter() - started, Game(work, part, sentences, found)
            except TooFew:
                if size == most:
                    raise
                return None, 0.0
            game.play(ks, reader)
            return (_summary(game, dataset, part, sentences, settings), game.documents), seconds

        summary, documents = toolkit.spend(time, most, attempt) if time else attempt(most, True)[0]
        return toolkit.finished(Run(summary | identity | {"notices": notices}, documents), folder)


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


def _summary(
    game: Game, dataset: Any, layout: Layout, sentences: Sequence[Sentence], settings: Record
) -> Record:
    results, comparisons = game.results(settings["layperson"])
    if truncated := sum(each.tokens.seen is not None for each in sentences[: layout.scored]):
        notice(f"Truncated {truncated:,} scored sentences. Words that were cut are never picked.")
    conclusion = toolkit.conclude(
        results, comparisons, settings["k"], False, ("translator", "output token")
    )
    rows = [r for r in results if not r["baseline"] and r["k"] in (conclusion["k"], None)]
    ahead = ", ".join(row["explainer"] for row in rows if row["beats_no_words"]) or "no explainer"
    silent = next(row["csr"] for row in results if row["explainer"] == "no-words")
    notes = [note for note in conclusion["notes"] if "could not be checked" not in note] + [
        f"The earlier output alone gives {silent:.1%}. Surely above that: {ahead}.",
        "The checks for cheating do not run on translations.",
    ]
    return {
        "format": toolkit.FORMAT,
        "run": None,
        "task": "translation",
        "legend": _LEGEND,
        "classifier": {"name": settings["classifier"], "labels": None, "accuracy": None},
        "data": toolkit.describe_data(dataset, layout, truncated),
        "results": results,
        "comparisons": comparisons,
        "conclusion": conclusion
        | {"notes": notes, "text": " ".join([conclusion["headline"], *notes])},
        "model_labelled": False,
        "audited": False,
        "versions": toolkit.versions(),
    }
