"""Measures that need no formula of their own."""

from statistics import mean
from typing import Any

from xgame import Trial
from xgame_audit._checks import sample
from xgame_audit._overlap import overlap

Figures = dict[str, Any] | None

_OTHER_SEEDS = 2


def mistakes(trial: Trial) -> Figures:
    """CSR where the prediction is not the gold label, so knowing the truth is no help."""
    pairs = enumerate(zip(trial.gold, trial.predictions, strict=True))
    wrong = [place for place, (gold, predicted) in pairs if gold not in (None, predicted)]
    if not wrong or trial.layperson is None or getattr(trial.explainer, "explains_gold", False):
        return None
    low, high = trial.interval(wrong)
    return {"csr": trial.hits[wrong].mean(), "low": low, "high": high, "documents": len(wrong)}


def agreement(trial: Trial) -> Figures:
    """The overlap of its words with each other explainer's."""
    lengths = [len(spans) for spans in trial.spans]
    found = {rival.name: overlap(trial.picks, rival.picks, lengths) for rival in trial.rivals()}
    known = [value for value in found.values() if value is not None]
    return {"mean_overlap": mean(known), "with": found} if known else None


def stability(trial: Trial) -> Figures:
    """For an explainer that samples: the overlap of its words with those from other seeds."""
    if "randomness" not in trial.used:
        return None
    places = sample(trial)
    before = [trial.picks[place] for place in places] * _OTHER_SEEDS
    seeds = range(trial.seed + 1, trial.seed + 1 + _OTHER_SEEDS)
    after = [picks for seed in seeds for picks in trial.again(places, seed=seed)]
    lengths = [len(trial.spans[place]) for place in places] * _OTHER_SEEDS
    return {"overlap": overlap(before, after, lengths), "documents": len(places)}
