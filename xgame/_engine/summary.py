"""From the measured rows to the run's JSON."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from xgame._base.errors import UsageError
from xgame._base.feedback import notice
from xgame._base.protocols import ALL_WORDS, CLASSIFICATION, FIDELITY, RANDOM, Record
from xgame._engine.checks import Audit, candidates
from xgame._engine.decisions import Decisions
from xgame._engine.example import example
from xgame._engine.messages import Messages, RowKey
from xgame._engine.metrics import Measured
from xgame._engine.trials import TrialContext
from xgame._explain.outputs import Cost
from xgame._model.inputs import predicted
from xgame._results.comparing import Tally, beats, compare, judge
from xgame._results.conclusion import conclude
from xgame._results.recommendation import recommend
from xgame._results.statistics import balanced_share, looks_factor, mean_interval
from xgame._results.types import Comparison, MetricValue, Result

SKEW = 0.15
"""Predictions are skewed if their commonest class has this much more than an even share."""
_PRECISION_SAMPLE = 20


def summarize(
    context: TrialContext,
    metrics: Sequence[Measured],
    audits: Mapping[RowKey, Audit],
    layperson: str | None,
) -> Record:
    decisions, model, task = context.decisions, context.runtime.model, context.decisions.task
    laypeople, rows, ks = context.laypeople, context.rows, context.runtime.ks
    factor = laypeople.variance_factor if laypeople else 1.0
    tallies = [_tally(context, row) for row in rows]
    results, comparisons = judge(tallies, decisions.groups, factor, layperson)
    for row, result in zip(rows, results, strict=True):
        result["mean_words"], result["mean_units"] = row.mean_words, row.mean_units
        _complete(result, context, row, audits.get(row.key, Audit()))
    if len(by_name := {each.name: each for each in metrics}) < len(metrics):
        raise UsageError("Two metrics give numbers under one name. Leave one out, or rename it.")
    by_metric = {m.name: _add_metric(m, results, context, factor) for m in metrics}
    data, scored = _data(decisions) | {"variance_factor": factor}, decisions.layout.scored
    nouns = (task.model_noun, task.decision_noun) if task else ("classifier", "document")
    conclusion = conclude(results, comparisons, ks, bool(data["skewed"]), nouns, decisions.unit)
    if FIDELITY in by_metric:
        eligible = candidates(rows, audits, conclusion["k"])
        words = nouns[1], decisions.unit, "gradients" in model.offers
        conclusion = recommend(conclusion, results, by_metric[FIDELITY], eligible, *words)
    elif laypeople is None:
        conclusion["headline"] = "No explainer is recommended without --metric fidelity."
        conclusion["text"] = " ".join([conclusion["headline"], *conclusion["notes"]])
    if task and not task.has_answers:
        conclusion["notes"].append(f"There is no CSR for this {nouns[0]}: {task.why_no_csr}.")
        conclusion["text"] += f" {conclusion['notes'][-1]}"
    chosen = conclusion["recommended"]
    return {
        "task": task.kind if task else CLASSIFICATION,
        "unit": decisions.unit,
        **({"legend": list(task.legend)} if task and task.legend else {}),
        "classifier": {
            "name": model.name,
            "labels": decisions.labels,
            "accuracy": _accuracy(decisions.answers[:scored], decisions.gold[:scored]),
        },
        "data": data,
        "results": [{**e, task.count_key: e["decisions"]} for e in results] if task else results,
        "comparisons": comparisons,
        "metric_comparisons": [{"metric": n, **pair} for n in by_metric for pair in by_metric[n]],
        "conclusion": conclusion,
        "example": example(context, by_name[FIDELITY], chosen, conclusion["k"]) if chosen else None,
        "precision": _precision(context),
        "model_labelled": laypeople is not None and laypeople.untrained,
        "audited": context.audit,
    }


def _tally(context: TrialContext, row: Messages) -> Tally:
    hits: Iterable[float] = (
        context.laypeople.hits(row, context.guesses(row)).tolist() if context.laypeople else ()
    )
    # Where the layperson has a context to go by, it matters whether words add anything to it.
    silent = context.decisions.task is not None and row.name != ALL_WORDS
    compared = not row.explains_gold if row.scores else silent
    by_decision = dict(zip(row.scored, hits, strict=False))
    random = context.random_hits(row)
    return Tally(row.name, row.k, row.baseline, row.mean_units, by_decision, compared, random)


def _add_metric(
    metric: Measured, results: Sequence[Result], context: TrialContext, factor: float
) -> list[Comparison]:
    """Give each result its figures under the metric, and return the comparisons."""
    groups, owners = context.decisions.groups, context.decisions.owners
    factor = factor if metric.abilities.trains_layperson else 1.0
    rows = {
        row: r for row, r in zip(context.rows, results, strict=True) if row.key in metric.values
    }
    tallies = [Tally(r.name, r.k, r.baseline, r.mean_units, metric.values[r.key]) for r in rows]
    pairs = compare(tallies, groups, factor, metric.abilities.continuous)

    def mean(values: Mapping[int, float]) -> MetricValue:
        numbers, indexes = [*values.values()], [*values]
        wider = factor * looks_factor(len(metric.abilities.rounds))
        low, high = mean_interval(numbers, groups[indexes], wider, metric.abilities.continuous)
        return {
            "value": float(np.mean(numbers)),
            "interval": [low, min(high, metric.abilities.most)],
            "documents": len({*owners[indexes]}),
        }

    for row, result in rows.items():
        found = result["metrics"][metric.name] = mean(metric.values[row.key])
        if asked := metric.asked[row.key]:
            found["left_out"] = len({*owners[asked]}) - found["documents"]
            found["beats_random"] = (
                None if row.baseline else beats(pairs, row.name, RANDOM, row.rival_k)
            )
        if points := metric.curves.get(row.key):
            found["curve"] = [
                {"share": x, **mean(values)} for x, values in points.items() if values
            ]
    return pairs


def _complete(result: Result, context: TrialContext, row: Messages, audit: Audit) -> None:
    """Add all that a row's result holds beside its metrics and the tests of them."""
    decisions, config, guesses = context.decisions, row.config, context.guesses(row)
    neutral = context.trial(row).neutral_hits if row.scores else None
    share = len(row.scores.explained) / len(decisions.inputs) if row.scores else 1
    cost = decisions.explained.cost * share + (row.scores.cost if row.scores else Cost())
    passes = (cost.rows - cost.fit_rows) / (share * len(decisions.inputs))
    if context.laypeople and decisions.task is None:
        classes = [str(row.answers[i]) for i in row.scored]
        result["balanced_csr"] = balanced_share(context.laypeople.hits(row, guesses), classes)
    result.update(
        {
            "documents": len(np.unique(decisions.owners[row.scored])),
            "decisions": len(row.scored),
            "layperson_accuracy": _accuracy(
                [*guesses.values()], [decisions.gold[i] for i in guesses]
            ),
            "empty_messages": float(np.mean(np.equal(row.lengths, 0))),
            "neutral_csr": None if neutral is None else float(np.mean(neutral)),
            "checks": result["checks"] | audit.states,
            "findings": {name: {**f.figures, "text": f.text} for name, f in audit.findings.items()},
            "audit": dict(audit.measures),
            "seconds": cost.seconds,
            "model_rows": round(cost.rows),
            "passes": None if config and config.abilities.unwatched else round(passes, 3),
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
        "protocol": "splits" if layout.training else "cross-fit",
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
    used = model.abilities.own_precision or model.precision
    found: Record = {"asked": model.options.precision, "used": used}
    if model.precision == "fp32":
        return found | {"documents": None, "top_words_agree": None, "predictions_agree": None}
    explained = [row.scores.explained for row in context.rows if row.scores]
    order = [i for i in decisions.order.tolist() if all(i in each for each in explained)]
    documents = list(dict.fromkeys(decisions.owners[order].tolist()))[:_PRECISION_SAMPLE]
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
