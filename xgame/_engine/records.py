"""A run's table of documents, with each one's decisions, word scores, messages and guesses."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import softmax

from xgame._base.protocols import Record
from xgame._data.folds import TRAIN
from xgame._engine.messages import Messages
from xgame._engine.metrics import Measured
from xgame._engine.trials import TrialContext
from xgame._results.types import target_of

_ByDecision = dict[Messages, dict[str, dict[int, float]]]


def documents(context: TrialContext, metrics: Sequence[Measured]) -> Iterator[Record]:
    """One record at a time."""
    decisions = context.decisions
    measured = {
        row: {m.name: m.values[row.key] for m in metrics if row.key in m.values}
        for row in context.rows
    }
    bounds = np.searchsorted(decisions.owners, np.arange(len(decisions.sources) + 1)).tolist()
    for number, source in enumerate(decisions.sources):
        fold, own = int(decisions.document_folds[number]), range(*bounds[number : number + 2])
        record = {
            "text": source.document.text,
            "query": source.document.query,
            "fold": None if fold == TRAIN else fold,
            "group": int(decisions.layout.groups[number]),
            "truncated": source.truncated,
            "words": source.spans.tolist(),
        }
        if decisions.task is None:
            yield record | _of_one_class(context, own[0], measured)
        else:
            yield record | _of_decisions(context, own, measured)


def _of_one_class(context: TrialContext, i: int, measured: _ByDecision) -> Record:
    decisions, explanations = context.decisions, []
    for row in context.rows:
        if (message := row.message(i)) is None:
            continue
        scores = row.scores and row.word_scores(i)
        metrics = {name: found[i] for name, found in measured.get(row, {}).items() if i in found}
        explanations.append(
            {
                "explainer": row.name,
                "k": row.k,
                "scores": scores and scores.scores.tolist(),
                "picks": scores and sorted(row.picks(i) or ()),
                "message": list(message.units or message.words),
                "guess": context.guesses(row).get(i),
            }
            | ({"metrics": metrics} if metrics else {})
        )
    chances = softmax(decisions.logits[i]).tolist()
    return {
        "prediction": decisions.answers[i],
        "probabilities": dict(zip(decisions.labels or (), chances, strict=True)),
        "label": decisions.gold[i],
        "explanations": explanations,
    }


def _of_decisions(context: TrialContext, own: Sequence[int], measured: _ByDecision) -> Record:
    """Lists have an item per decision."""
    decisions, scores, explanations = context.decisions, {}, []
    for row in context.rows:
        guesses = context.guesses(row)
        if row.scores and row.name not in scores:
            found = (row.word_scores(i) for i in own)
            scores[row.name] = [each and each.scores.tolist() for each in found]
        metrics = {name: [x.get(i) for i in own] for name, x in measured.get(row, {}).items()}
        explanations.append(
            {
                "explainer": row.name,
                "k": row.k,
                "picks": [row.picks(i) for i in own],
                "guesses": [guesses.get(i) for i in own] if guesses.keys() & own else None,
            }
            | ({"metrics": metrics} if metrics else {})
        )
    describe = decisions.task and decisions.task.describe
    return {
        **(describe([decisions.made[i] for i in own]) if describe else {}),
        "output": [decisions.answers[i] for i in own],
        "targets": [
            {**target_of(decisions.made[i]), "score": float(decisions.logits[i, 1])} for i in own
        ],
        "scores": scores,
        "explanations": explanations,
    }
