"""Runs the experiments over the documents, and summarises them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy import stats

from xgame import Batch, Document, UsageError, notice
from xgame.toolkit import Experiment
from xgame_attention import _experiments
from xgame_attention._layer import AttentionLayer

Record = dict[str, Any]

METHODS = ("attention", "gradient", "leave_one_out")
PAIRS = {f"{a}_{b}": (a, b) for a, b in combinations(METHODS, 2)}
_COSTLY_ADVERSARIES = 50
"""The default number of documents, where the search for an adversary is costly."""


@dataclass(frozen=True)
class Settings:
    layer: int
    heads: list[int] | None
    epsilon: float
    adversaries: int | None

    def __post_init__(self) -> None:
        if not 0 < self.epsilon < 1:
            raise UsageError(f"--epsilon must be between 0 and 1, but it is {self.epsilon}.")
        if (self.adversaries or 0) < 0:
            raise UsageError(f"--adversaries must be 0 or more, but it is {self.adversaries}.")

    def attention_layer(self, batch: Batch) -> AttentionLayer | None:
        steer = getattr(batch.classifier, "steering", None)
        steering = steer and steer(batch.tokens, self.layer, self.heads)
        return AttentionLayer(batch, steering) if steering else None


@torch.inference_mode(False)
@torch.no_grad()
def measure(
    experiment: Experiment, documents: Sequence[Document], settings: Settings
) -> list[Record]:
    """A record for each document that has words."""
    records: dict[int, Record] = {}
    draws, layer = dict[int, float](), None
    for indexes, batch in experiment.batches(documents, "Correlation and permutation"):
        layer = settings.attention_layer(batch)
        draws |= {i: g.random() for i, g in zip(indexes, batch.generators, strict=True)}
        records |= zip(indexes, _records(batch, layer, settings), strict=True)
    if layer is None:
        notice(
            f"The attention weights of {experiment.name} cannot be replaced, so only attention and "
            "leave-one-out are compared. The other tests need a model from 'xgame train', or an "
            "encoder or decoder that uses the attention interface of transformers and classifies "
            "from one token, such as [CLS]."
        )
        return [records[i] for i in sorted(records)]
    default = None if layer.steering.cheap else _COSTLY_ADVERSARIES
    chosen = sorted(draws, key=draws.__getitem__)
    chosen = chosen[: default if settings.adversaries is None else settings.adversaries]
    for places, batch in experiment.batches(
        [documents[i] for i in chosen], "Adversaries", full=layer.steering.cheap
    ):
        layer = settings.attention_layer(batch)
        assert layer is not None
        for place, found in zip(
            places, _experiments.adversary(layer, settings.epsilon), strict=True
        ):
            records[chosen[place]]["adversary"] = found
    return [records[i] for i in sorted(records)]


def _attention(batch: Batch, layer: AttentionLayer | None, settings: Settings) -> list[Any]:
    if layer is not None:
        return batch.to_words(layer.weights.mean(1).tolist())
    try:
        heads = settings.heads or slice(None)
        return batch.to_words([each[settings.layer][heads].mean(0) for each in batch.attention()])
    except IndexError:
        layers, count, _ = batch.attention()[0].shape
        raise UsageError(
            f"The model has {layers} layers of {count} heads, counted from 0."
        ) from None


def _records(batch: Batch, layer: AttentionLayer | None, settings: Settings) -> Iterator[Record]:
    scores = {
        "attention": [each / (each.sum() or 1) for each in _attention(batch, layer, settings)],
        "leave_one_out": _experiments.leave_one_out(batch),
    } | ({"gradient": _experiments.gradient(layer)} if layer else {})
    changes = _experiments.permutation(layer) if layer else [None] * len(batch)
    labels, predictions, probabilities = batch.labels, batch.predictions, batch.probabilities
    for i, (document, spans) in enumerate(zip(batch.documents, batch.spans, strict=True)):
        yield {
            "text": document.text,
            "query": document.query,
            "prediction": labels[predictions[i]],
            "probability": float(probabilities[i].max()),
            "words": spans.tolist(),
            **{name: scores[name][i].tolist() if name in scores else None for name in METHODS},
            "tau": {
                name: kendall_tau(scores[a][i], scores[b][i])
                for name, (a, b) in PAIRS.items()
                if a in scores and b in scores
            },
            "median_tvd": changes[i],
            "adversary": None,
        }


def summarise(records: Sequence[Record], labels: Sequence[str], epsilon: float) -> Record:
    """The statistics of all documents, and of each predicted class."""
    classes = {label: [r for r in records if r["prediction"] == label] for label in labels}
    by_class = {label: _statistics(own, epsilon) for label, own in classes.items() if own}
    return _statistics(records, epsilon) | {"by_class": by_class}


def _mean(values: Sequence[float]) -> float | None:
    return float(np.mean(values)) if len(values) else None


def _margin(values: Sequence[float]) -> float | None:
    """Half of Student's 95% interval of the mean."""
    if len(values) < 2:
        return None
    return float(stats.t.isf(0.025, len(values) - 1) * stats.sem(values))


def _statistics(records: Sequence[Record], epsilon: float) -> Record:
    taus = {}
    for name in PAIRS:
        tried = [each["tau"][name] for each in records if name in each["tau"]]
        values = [value for value, _ in filter(None, tried)]
        taus[name] = {
            "mean": _mean(values),
            "std": float(np.std(values)) if values else None,
            "undefined": len(tried) - len(values) if tried else None,
            "margin": _margin(values),
            "significant": _mean([p <= 0.05 for _, p in filter(None, tried)]),
        }
    differences = []
    for b, a in combinations(PAIRS, 2):
        both = [each["tau"] for each in records if each["tau"].get(a) and each["tau"].get(b)]
        if gaps := [each[a][0] - each[b][0] for each in both]:
            differences.append({"a": a, "b": b, "mean": _mean(gaps), "margin": _margin(gaps)})
    changes = [each["median_tvd"] for each in records if each["median_tvd"] is not None]
    distances = [each["adversary"]["jsd"] for each in records if each["adversary"]]
    return {
        "kendall_tau": taus,
        "tau_differences": differences,
        "permutation": {
            "median_tvd": float(np.median(changes)) if changes else None,
            "unchanged": _mean([change <= epsilon for change in changes]),
        },
        "adversarial": {
            "epsilon": epsilon,
            "mean_max_jsd": _mean(distances),
            "documents": len(distances),
            "far": _mean([distance > np.log(2) / 2 for distance in distances]),
        },
    }


def kendall_tau(a: ArrayLike, b: ArrayLike) -> list[float] | None:
    """Kendall's tau-b and its p-value; None where either side is constant."""
    if np.ptp(np.asarray(a)) == 0 or np.ptp(np.asarray(b)) == 0:
        return None
    found = stats.kendalltau(a, b)
    return [float(found.statistic), float(found.pvalue)]
