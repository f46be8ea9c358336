"""From the measured rows to the run's JSON."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from xgame._base.feedback import notice
from xgame._base.protocols import ALL_WORDS, CLASSIFICATION, RANDOM, Record
from xgame._engine.checks import Audit
from xgame._engine.decisions import Decisions
from xgame._engine.messages import Messages
from xgame._engine.metrics import MetricConfig, Values
from xgame._engine.trials import Trial, TrialContext
from xgame._model.inputs import predicted
from xgame._results.comparing import Tally, compare_metric, judge
from xgame._results.conclusion import conclude
from xgame._results.statistics import balanced_share
from xgame._results.types import Result

SKEW = 0.15
"""Predictions are skewed if their commonest class has this much more than an even share."""
_PRECISION_SAMPLE = 20
_STATES: dict[bool | None, Literal["passed", "failed", "not-run"]] = {
    True: "passed",
    False: "failed",
    None: "not-run",
}


def summarize(
    context: TrialContext,
    metrics: Sequence[MetricConfig],
    values: Values,
    audits: Mapping[Trial, Audit],
    layperson: str,
) -> Record:
    decisions, model, task = context.decisions, context.runtime.model, context.decisions.task
    factor, rows = context.laypeople.variance_factor, context.rows
    tallies = [_tally(context, row) for row in rows]
    judged, comparisons = judge(tallies, decisions.groups, factor, layperson)
    results = [_result(context, row, each, audits) for row, each in zip(rows, judged, strict=True)]
    metric_comparisons = []
    for metric in metrics:
        measured = {
            place: replace(tallies[place], hits=_known(row, found))
            for place, row in enumerate(rows)
            if row.scores and (found := values[metric.name].get(context.trial(row))) is not None
        }
        own_factor = factor if metric.abilities.trains_layperson else 1.0
        means, pairs = compare_metric(list(measured.values()), decisions.groups, own_factor)
        for (place, tally), mean in zip(measured.items(), means, strict=True):
            documents = len(np.unique(decisions.owners[list(tally.hits)]))
            results[place]["metrics"][metric.name] = mean | {"documents": documents}
        metric_comparisons += [{"metric": metric.name, **pair} for pair in pairs]
    data, scored = _data(decisions) | {"variance_factor": factor}, decisions.layout.scored
    nouns = (task.model_noun, task.decision_noun) if task else ("classifier", "document")
    return {
        "task": task.kind if task else CLASSIFICATION,
        **({"legend": list(task.legend)} if task and task.legend else {}),
        "classifier": {
            "name": model.name,
            "labels": decisions.labels,
            "accuracy": _accuracy(decisions.answers[:scored], decisions.gold[:scored]),
        },
        "data": data,
        "results": [{**e, task.count_key: e["decisions"]} for e in results] if task else results,
        "comparisons": comparisons,
        "metric_comparisons": metric_comparisons,
        "conclusion": conclude(
            results, comparisons, context.runtime.ks, bool(data["skewed"]), nouns
        ),
        "precision": _precision(context),
        "model_labelled": context.laypeople.untrained,
        "audited": context.audit,
    }


def _known(row: Messages, values: Sequence[float] | np.ndarray) -> dict[int, float]:
    return {i: float(x) for i, x in zip(row.scored, values, strict=True) if not np.isnan(x)}


def _tally(context: TrialContext, row: Messages) -> Tally:
    hits = context.laypeople.hits(row, context.guesses(row))
    # Where the layperson has a context to go by, it matters whether words add anything to it.
    silent = context.decisions.task is not None and row.name != ALL_WORDS
    compared = not row.explains_gold if row.scores else silent
    return Tally(row.name, row.k, row.baseline, row.mean_words, _known(row, hits), compared)


def _result(
    context: TrialContext, row: Messages, judged: Result, audits: Mapping[Trial, Audit]
) -> Result:
    """A row's result, from its CSR and the tests of that."""
    decisions, config, guesses = context.decisions, row.config, context.guesses(row)
    trial = context.trial(row) if row.scores else None
    audit = audits.get(trial, Audit()) if trial else Audit()
    neutral = trial.neutral_hits if trial else None
    cost = (
        decisions.explained.cost + row.scores.first.cost if row.scores else decisions.explained.cost
    )
    classes = [str(row.answers[i]) for i in row.scored]
    hits = context.laypeople.hits(row, guesses)
    states = {
        name: None if f.passed is None else bool(f.passed) for name, f in audit.findings.items()
    }
    judged.update(
        {
            "documents": len(np.unique(decisions.owners[row.scored])),
            "decisions": len(row.scored),
            "balanced_csr": None if decisions.task else balanced_share(hits, classes),
            "layperson_accuracy": _accuracy(
                [*guesses.values()], [decisions.gold[i] for i in guesses]
            ),
            "empty_messages": float(np.mean(np.equal(row.lengths, 0))),
            "neutral_csr": None if neutral is None else float(np.mean(neutral)),
            "checks": judged["checks"] | {name: _STATES[state] for name, state in states.items()},
            "findings": {name: {**f.figures, "text": f.text} for name, f in audit.findings.items()},
            "audit": dict(audit.measures),
            "seconds": cost.seconds,
            "model_rows": round(cost.rows),
            "target": "gold" if row.explains_gold else "prediction",
            "rank": config.rank if config else None,
            "argues": config is not None and config.argues,
            "options": config.options if config else {},
            "hide": config.hide if config else None,
            "measures": {
                name: {"mean": math.fsum(found) / len(found), "max": float(np.max(found))}
                for name, found in (row.scores.first.measures if row.scores else {}).items()
                if found and np.isfinite(found).all()
            },
        }
    )
    return judged


def _accuracy(guesses: Sequence[str | None], gold: Sequence[str | None]) -> float | None:
    """The share of labelled documents on which the guess is the gold label."""
    hits = [guess == label for guess, label in zip(guesses, gold, strict=True) if label is not None]
    return float(np.mean(hits)) if hits else None


def _data(decisions: Decisions) -> Record:
    layout = decisions.layout
    truncated = sum(each.truncated for each in decisions.sources[: layout.scored])
    if everywhere := sum(each.truncated for each in decisions.sources):
        notice(
            f"Truncated {everywhere:,} of the documents to the model's limit, {truncated:,} of "
            "the scored ones. Words that the model did not see are never picked."
        )
    found = {
        "documents": layout.scored,
        "training_documents": layout.training or None,
        "truncated": truncated,
        "unanswered": decisions.unanswered,
    }
    if decisions.labels is None:
        return found | {"skewed": False}
    counts = Counter(decisions.answers[: layout.scored])
    return found | {
        "predictions": {label: counts[label] for label in decisions.labels},
        "skewed": max(counts.values()) / counts.total() >= 1 / len(counts) + SKEW,
    }


def _precision(context: TrialContext) -> Record:
    """What was used and, if that is not fp32, how far a sample's top words agree with fp32's."""
    runtime, decisions, model = context.runtime, context.decisions, context.runtime.model
    found: Record = {"asked": model.options.precision, "used": model.precision}
    if model.precision == "fp32":
        return found | {"documents": None, "top_words_agree": None, "predictions_agree": None}
    documents = list(dict.fromkeys(decisions.owners[decisions.order].tolist()))[:_PRECISION_SAMPLE]
    sample = np.flatnonzero(np.isin(decisions.owners, documents)).tolist()
    rows = [row for row in context.rows if row.k in (max(runtime.ks), None) and row.name != RANDOM]
    configs = {row: row.config for row in rows if row.config and not row.config.learns}
    cache = runtime.cache and runtime.cache.apart("exact")
    exactly = replace(runtime, model=model.in_precision("fp32"), cache=cache)
    inputs = [decisions.inputs[i] for i in sample]
    exact, shares = exactly.explain(list(configs.values()), inputs), {}
    for row in configs:
        theirs = (
            each.ranked(row.k, row.signed) if each else []
            for each in exact.outputs[row.name].at(row.k)
        )
        pairs = [({*(row.picks(i) or ())}, {*b}) for i, b in zip(sample, theirs, strict=True)]
        if size := sum(max(len(a), len(b)) for a, b in pairs):
            shares[row.name] = sum(len(a & b) for a, b in pairs) / size
    same = float(
        np.mean(predicted(inputs, exact.logits) == predicted(inputs, decisions.logits[sample]))
    )
    agreed = [] if decisions.task else [f"{same:.0%} of the predictions"]
    agreed += [f"{share:.0%} of the top words of {name}" for name, share in shares.items()]
    if agreed:
        listed = ", ".join(agreed)
        notice(f"On {len(documents)} documents, {model.precision} agrees with fp32 on {listed}.")
    return found | {
        "documents": len(documents),
        "top_words_agree": shares,
        "predictions_agree": same,
    }
