"""One whole game on some documents: every row, the checks, and the summary of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter

from xgame._base.feedback import notice, progress
from xgame._base.protocols import ALL_WORDS, NO_WORDS, WORD_LIST, Layperson, Record
from xgame._cache.predictions import verify
from xgame._data.folds import TRAIN, Layout
from xgame._explain import precision
from xgame._explain.entrants import enter
from xgame._explain.explanations import describe_document
from xgame._explain.refusals import answered
from xgame._explain.running import Runner
from xgame._explain.work import Work
from xgame._game.arena import Played
from xgame._game.game import Game
from xgame._game.neutral import play_neutral
from xgame._game.rows import Row
from xgame._game.scoring import accuracy, prediction_counts, score
from xgame._game.trials import examine
from xgame._model.agreement import repeat_tolerance
from xgame._model.model import CLOSE
from xgame._results.conclusion import conclude


@dataclass(frozen=True)
class Match:
    work: Work
    """Its last entrant is the random baseline."""
    labels: Mapping[str, str | None]
    """The classifier's name for each gold label."""
    layperson: Layperson
    layperson_name: str
    runner: Runner
    audit: bool
    forecasts: bool

    def play(self, layout: Layout) -> Played:
        work, memory, started = self.work, self.runner.memory, perf_counter()
        inputs = work.model.prepare(layout.documents)
        precision.settle(work.model, inputs, memory)
        tolerance = repeat_tolerance(work.model, inputs)
        if memory:
            verify(memory, work.model, inputs, tolerance + CLOSE[work.model.precision])
        advice = partial(precision.advise, work.model, inputs, memory)
        advising = replace(self.runner, on_long_run=advice if self.forecasts else None)
        ready = [each for each in work.entrants if not each.learns]
        outcome = advising.over(replace(work, entrants=ready), inputs)
        seconds = perf_counter() - started
        kept, inputs, outcome = answered(work.model.name, inputs, outcome)
        unanswered = len(layout.documents) - len(kept)
        layout = layout.keeping(kept) if unanswered else layout
        gold = [None if d.label is None else self.labels.get(d.label) for d in layout.documents]
        game = Game(work, layout, inputs, outcome, gold, self.layperson, self.runner)
        rows = _rows(game)
        examine(game, rows, self.audit)
        summary: Record = _summary(game, rows, self.layperson_name) | {
            "precision": precision.agreement(work, inputs, outcome, self.runner),
            "model_labelled": game.untrained,
            "audited": self.audit,
        }
        sizes = {"documents": layout.scored, "training_documents": layout.training or None}
        summary["data"] |= sizes | {"unanswered": unanswered}
        return Played(summary, partial(_documents, game, rows), seconds)


def _rows(game: Game) -> list[Row]:
    """Every explainer's rows, then the baselines'."""
    *entrants, random = game.work.entrants
    ks = game.work.ks
    listed = any(each.name == WORD_LIST for each in entrants)
    with progress("Training laypeople", len(entrants) + 4) as advance:
        # This comes first so that a layperson that looks words up meets them all in one go.
        whole, rows = game.play_fixed(ALL_WORDS, None), []
        advance(1)
        for entrant in entrants:
            rows += game.play(entrant, ks)
            advance(1)
        rivals = sorted({*ks, *(row.rival_k for row in rows if not row.explains_gold)})
        rows += [game.play_fixed(NO_WORDS, 0), *game.play(random, rivals, baseline=True)]
        advance(1)
        rows += [] if listed else game.play(enter(WORD_LIST), ks, baseline=True)
        advance(1)
        rows.append(whole)
        play_neutral(game, rows)
        advance(1)
    return rows


def _summary(game: Game, rows: Sequence[Row], layperson: str) -> Record:
    layout, model = game.layout, game.work.model
    truncated = sum(each.truncated for each in game.inputs[: layout.scored])
    if everywhere := sum(each.truncated for each in game.inputs):
        notice(
            f"Truncated {everywhere:,} of the documents to the model's limit, {truncated:,} of "
            "the scored ones. Words that the model did not see are never picked."
        )
    (results, comparisons), counts = score(game, rows, layperson), prediction_counts(game)
    return {
        "task": "classification",
        "classifier": {
            "name": model.name,
            "labels": model.labels,
            "accuracy": accuracy(game.predictions[: layout.scored], game.gold[: layout.scored]),
        },
        "data": {"truncated": truncated, "variance_factor": game.noise, **counts},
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
