"""`evaluate`: plays the game for some explainers, from the user's arguments to a Run."""

import os
import platform
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from xgame import store
from xgame.conclusion import conclude
from xgame.data import Dataset
from xgame.data.labels import match_labels
from xgame.documents import digest
from xgame.entrants import RANDOM, WORD_LIST, Lineup, enter
from xgame.errors import UsageError, XgameError
from xgame.explaining import Work
from xgame.explanations import describe_document
from xgame.feedback import collecting_notices, notice, progress
from xgame.folds import TRAIN, Layout, lay_out
from xgame.game import Game, Row
from xgame.names import build
from xgame.neutral import play_neutral
from xgame.options import whole_number
from xgame.protocols import Layperson
from xgame.run import Run, Unsaved
from xgame.scoring import Record, accuracy, compare, prediction_counts, result
from xgame.tasks import Task
from xgame.trials import examine

_PACKAGES = (
    "explanation-game",
    "torch",
    "transformers",
    "captum",
    "scikit-learn",
    "numpy",
    "regex",
)
_SCORES = {"output": "log-odds of the predicted class", "pooling": "sum of a word's tokens"}


def evaluate(
    classifier: Any = None,
    data: Any = None,
    explainers: Any = None,
    *,
    k: int | Iterable[int] = 5,
    layperson: Any = "vectors",
    audit: bool = False,
    out: str | os.PathLike[str] | bool | None = None,
    executor: Any = None,
    **options: Any,
) -> Run:
    """Score how well explainers convey a classifier's decisions.

    Args:
        classifier: a spec as on the command line, a Classifier, or a model that a plugin wraps.
        data: a path, a list of texts or Documents, a table, or a dict of these by split.
        explainers: names, Explainers or functions; or a dict of them, by the name to show.
        k: how many words a message may hold; several make a sweep.
        layperson: a name or a Layperson.
        audit: add the costlier checks and measures.
        out: the run folder to write; True for a new one under ``xgame-runs``.
        executor: the name of a plugin's executor, or an object with ``map``.
        **options: the other flags of ``xgame evaluate``, such as ``limit``, ``seed``, ``labels``
            and ``text_column``.
    """
    ks = _ks(k)
    with collecting_notices() as notices:
        # Whatever can be refused quickly is refused before a model loads.
        lineup = Lineup(explainers)
        layouts: list[Layout] = []
        mapper = map if executor is None else build("executors", executor).map
        reader = build("laypeople", layperson)
        if not isinstance(reader, Layperson):
            raise UsageError(f"{layperson!r} is not a layperson: it needs fit and predict.")
        task = Task(classifier, data, lambda dataset: layouts.append(_layout(dataset)), **options)
        model, dataset, layout, data_options = task.model, task.dataset, layouts[0], task.options
        gold = match_labels(dataset, layout, model.labels, data_options.mapped_labels())
        offers = dataset.offers | ({"gold-labels"} if any(gold) else set())
        entrants = [each for each in lineup.against(model, offers) if each.name != RANDOM]
        settings = {
            "classifier": model.name,
            "labels": model.labels,
            "details": getattr(model.classifier, "details", None),
            "query_first": model.options.query_first,
            "explainers": [entrant.name for entrant in entrants],
            "k": ks,
            "layperson": layperson if isinstance(layperson, str) else type(reader).__name__,
            "limit": data_options.limit,
            "seed": data_options.seed,
            "scores": _SCORES,
        }
        contents = sorted(
            digest(asdict(document), gold[i], i < layout.scored)
            for i, document in enumerate(layout.documents)
        )
        fingerprints = {"classifier": model.fingerprint(), "data": f"{digest(contents):016x}"}
        identity = {"settings": settings, "fingerprints": fingerprints}
        folder = _folder(out, identity)
        work = Work(model, [*entrants, enter(RANDOM)], ks, data_options.seed)
        game = Game(work, layout, gold, reader, mapper)
        rows = _play(game, audit)
        summary = _summary(game, rows, dataset, str(settings["layperson"]))
        extras = {"audited": audit, "versions": _versions(), "notices": notices}
        run = Run(summary | identity | extras, partial(_documents, game, rows))
    if folder is not None:
        try:
            run.save(folder)
        except XgameError as error:
            raise Unsaved(str(error), run) from error
    return run


def _ks(k: int | Iterable[int]) -> list[int]:
    given: list[object] = list(k) if isinstance(k, Iterable) and not isinstance(k, str) else [k]
    return sorted({whole_number("k", each, 0) for each in given or [k]})


def _layout(dataset: Dataset) -> Layout:
    return lay_out({name: split.documents for name, split in dataset.splits.items()})


def _folder(out: str | os.PathLike[str] | bool | None, identity: Record) -> Path | None:
    if out is None or out is False:
        return None
    folder = store.default_folder(identity) if out is True else Path(out)
    store.check_free(folder, identity)
    return folder


def _play(game: Game, audit: bool) -> list[Row]:
    """Every explainer's rows, then the baselines'."""
    *entrants, random = game.work.entrants
    ks = game.work.ks
    listed = any(each.name == WORD_LIST for each in entrants)
    with progress("Training laypeople", len(entrants) + 4) as advance:
        rows = []
        for entrant in entrants:
            rows += game.play(entrant, ks)
            advance(1)
        rivals = sorted({*ks, *(row.rival_k for row in rows if not row.explains_gold)})
        rows += [game.play_fixed("no-words", 0), *game.play(random, rivals, baseline=True)]
        advance(1)
        rows += [] if listed else game.play(enter(WORD_LIST), ks, baseline=True)
        advance(1)
        rows.append(game.play_fixed("all-words", None))
        advance(1)
        play_neutral(game, rows)
        advance(1)
    examine(game, rows, audit)
    return rows


def _summary(game: Game, rows: Sequence[Row], dataset: Dataset, layperson: str) -> Record:
    layout, model = game.layout, game.work.model
    truncated = sum(each.truncated for each in game.inputs[: layout.scored])
    if everywhere := sum(each.truncated for each in game.inputs):
        notice(
            f"Truncated {everywhere:,} documents to the model's limit, {truncated:,} of them "
            "scored ones. Words that the model did not see are never picked."
        )
    comparisons, counts = compare(game, rows), prediction_counts(game)
    results = [result(game, row, layperson, comparisons) for row in rows]
    return {
        "format": store.FORMAT,
        "run": None,
        "classifier": {
            "name": model.name,
            "labels": model.labels,
            "accuracy": accuracy(game.predictions[: layout.scored], game.gold[: layout.scored]),
        },
        "data": {
            "source": dataset.name,
            "documents": layout.scored,
            "protocol": layout.protocol,
            "truncated": truncated,
            "skipped": sum(dataset.splits[name].skipped for name in layout.splits),
            "split": layout.splits[0],
            "training_documents": layout.training or None,
            "overlap": layout.overlap,
            **counts,
        },
        "results": results,
        "comparisons": comparisons,
        "conclusion": conclude(results, comparisons, game.work.ks, counts["skewed"]),
    }


def _documents(game: Game, rows: Sequence[Row]) -> Iterator[Record]:
    """The table of documents, one record at a time."""
    for i, source in enumerate(game.inputs):
        record = describe_document(source, game.outcome.logits[i], game.work.model.labels)
        yield record | {
            "label": game.gold[i],
            "fold": None if game.folds[i] == TRAIN else int(game.folds[i]),
            "group": int(game.groups[i]),
            "truncated": source.truncated,
            "words": source.spans.tolist(),
            "explanations": [
                {
                    "explainer": row.name,
                    "k": row.k,
                    "scores": row.scores[i].scores.tolist() if i in row.scores else None,
                    "picks": row.picks(i) if i in row.scores else None,
                    "message": list(row.messages[i].words),
                    "guess": row.guesses.get(i),
                }
                for row in rows
                if i in row.messages
            ],
        }


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        try:
            versions[package] = version(package)
        except PackageNotFoundError:
            continue
    return versions
