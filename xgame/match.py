"""One whole game on some documents: every row, the checks, and the summary of them."""

import platform
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from time import perf_counter

from xgame import precision, store
from xgame.conclusion import conclude
from xgame.data import Dataset
from xgame.entrants import WORD_LIST, enter
from xgame.explaining import Work
from xgame.explanations import describe_document
from xgame.feedback import notice, progress
from xgame.folds import TRAIN, Layout
from xgame.game import Game, Row
from xgame.neutral import play_neutral
from xgame.protocols import Layperson
from xgame.running import Runner
from xgame.scoring import Record, accuracy, compare, prediction_counts, result
from xgame.trials import examine

_PACKAGES = ("explanation-game", "torch", "transformers", "captum", "scipy", "numpy", "regex")


@dataclass(frozen=True)
class Match:
    dataset: Dataset
    work: Work
    """Its last entrant is the random baseline."""
    layperson: Layperson
    layperson_name: str
    runner: Runner
    audit: bool
    forecasts: bool


def play(
    match: Match, layout: Layout, gold: Sequence[str | None]
) -> tuple[Record, Callable[[], Iterator[Record]], float]:
    """The summary, the table of documents, and the seconds that explaining them took."""
    work, memory, started = match.work, match.runner.memory, perf_counter()
    inputs = work.model.prepare(layout.documents)
    precision.settle(work.model, inputs, memory)
    advice = partial(precision.advise, work.model, inputs, memory)
    advising = replace(match.runner, on_long_run=advice if match.forecasts else None)
    outcome = advising.over(
        replace(work, entrants=[e for e in work.entrants if not e.learns]), inputs
    )
    seconds = perf_counter() - started
    game = Game(work, layout, inputs, outcome, gold, match.layperson, match.runner)
    rows = _rows(game)
    examine(game, rows, match.audit)
    summary = _summary(game, rows, match.dataset, match.layperson_name) | {
        "precision": precision.agreement(work, inputs, outcome, match.runner),
        "model_labelled": game.untrained,
        "audited": match.audit,
        "versions": versions(),
    }
    return summary, partial(_documents, game, rows), seconds


def _rows(game: Game) -> list[Row]:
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
    return rows


def describe_data(dataset: Dataset, layout: Layout, truncated: int) -> Record:
    return {
        "source": dataset.name,
        "documents": layout.scored,
        "protocol": layout.protocol,
        "truncated": truncated,
        "skipped": sum(dataset.splits[name].skipped for name in layout.splits),
        "split": layout.splits[0],
        "training_documents": layout.training or None,
        "overlap": layout.overlap,
        "skewed": False,
    }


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
        "task": "classification",
        "classifier": {
            "name": model.name,
            "labels": model.labels,
            "accuracy": accuracy(game.predictions[: layout.scored], game.gold[: layout.scored]),
        },
        "data": describe_data(dataset, layout, truncated) | counts,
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


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        try:
            found[package] = version(package)
        except PackageNotFoundError:
            continue
    return found
