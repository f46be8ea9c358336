"""Intervals and tests for shares and means. docs/results.md gives the method."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # It imports scipy.stats, which is slow, on first use.
from numpy.typing import ArrayLike, NDArray

LEVEL = 0.05
POWER = 0.8


@dataclass(frozen=True)
class Difference:
    mean: float
    interval: tuple[float, float]
    p: float


def _spread(values: ArrayLike, groups: ArrayLike) -> tuple[float, int]:
    """The jackknife variance of the sum of the values over groups, and the number of groups.

    A group that holds most documents draws the mean to itself, so its plain residual is too small.
    """
    values = np.asarray(values, dtype=float)
    _, members = np.unique(groups, return_inverse=True)
    totals = np.bincount(members, values - values.mean())
    count = len(totals)
    if count == 1:
        return 0.0, count
    shifts = totals / (1 - np.bincount(members) / len(values))
    return float(shifts @ shifts) * (count - 1) / count, count


def share_interval(hits: ArrayLike, groups: ArrayLike, noise: float = 1) -> tuple[float, float]:
    """Wilson's 95% interval, on the number of independent documents that these are worth."""
    from statsmodels.stats.proportion import proportion_confint  # It imports pandas: slow.

    hits = np.asarray(hits, dtype=float)
    share, size = float(hits.mean()), len(hits)
    variance, count = _spread(hits, groups)
    binomial = size * share * (1 - share) * size / max(size - 1, 1)
    worth = (size / max(1.0, variance / binomial) if binomial else count) / noise
    low, high = proportion_confint(share * worth, worth, LEVEL, method="wilson")
    return min(max(float(low), 0.0), share), max(min(float(high), 1.0), share)


def mean_interval(
    values: ArrayLike, groups: ArrayLike, noise: float = 1, continuous: bool = False
) -> tuple[float, float]:
    """The 95% interval of a mean: Wilson's for values of 0 and 1, and else Student's."""
    values = np.asarray(values, dtype=float)
    return (
        share_interval(values, groups, noise)
        if _binary(values) and not continuous
        else _t_test(values, groups, noise).interval
    )


def _binary(*arrays: ArrayLike) -> bool:
    return all(np.isin(each, (0, 1)).all() for each in arrays)


def _t_test(
    values: NDArray[np.float64], groups: ArrayLike, noise: float, more: float = 0
) -> Difference:
    """Whether the mean is 0. ``more`` is added to the variance of the sum."""
    variance, count = _spread(values, groups)
    mean, error = float(values.mean()), float(np.sqrt((variance + more) * noise)) / len(values)
    freedom = max(count - 1, 1)
    margin = float(scipy.stats.t.isf(LEVEL / 2, freedom)) * error
    # Values that agree but for rounding have no difference, however steady it is.
    t = abs(mean) / max(error, 1e-9)
    p = float(2 * scipy.stats.t.sf(t, freedom)) if count > 1 or more else 1.0
    return Difference(mean, (mean - margin, mean + margin), p)


def paired(
    a: ArrayLike, b: ArrayLike, groups: ArrayLike, noise: float = 1, continuous: bool = False
) -> Difference:
    """A paired t test of ``a - b`` over groups.

    For values of 0 and 1, one made-up disagreement is added to the variance (after Agresti and
    Min, 2005), so that two rows that always agree still get an interval of some width.
    """
    differences = np.asarray(a, dtype=float) - np.asarray(b, dtype=float)
    if continuous or not _binary(a, b):
        return _t_test(differences, groups, noise)
    found = _t_test(differences, groups, noise, more=1)
    low, high = found.interval
    return Difference(found.mean, (max(low, -1.0), min(high, 1.0)), found.p)


def least_lead(a: ArrayLike, b: ArrayLike, groups: ArrayLike, level: float) -> float:
    """A lower bound of the mean of ``a - b``, which fails with the chance ``level``."""
    differences = np.asarray(a, dtype=float) - np.asarray(b, dtype=float)
    if len(np.unique(groups)) < 2:
        return -np.inf
    variance, count = _spread(differences, groups)
    margin = float(scipy.stats.t.isf(level, count - 1) * np.sqrt(variance)) / len(differences)
    return float(differences.mean()) - margin


def looks_factor(looks: int) -> float:
    """The factor on a variance that keeps an interval's level over so many looks (Bonferroni)."""
    corrected, plain = scipy.stats.norm.isf([LEVEL / 2 / max(1, looks), LEVEL / 2])
    return float(corrected / plain) ** 2


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction of p-values for their number."""
    # statsmodels has it too, but collects all garbage at each call, which torch makes slow.
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    scaled = np.sort(p_values) * np.arange(len(p_values), 0, -1)
    adjusted[order] = np.maximum.accumulate(scaled).clip(max=1)
    return list(adjusted.tolist())


def documents_to_settle(
    difference: float, interval: Sequence[float], documents: int, tests: int
) -> float:
    """How many documents would show a difference of this size four times in five.

    It is to be one of ``tests`` open comparisons. The interval is its 95% one on ``documents``.
    """
    error = (interval[1] - interval[0]) / (2 * scipy.stats.norm.isf(LEVEL / 2))
    reach = scipy.stats.norm.isf(LEVEL / (2 * tests)) + scipy.stats.norm.ppf(POWER)
    # Rows that truly differ must disagree that often, even if on these documents they never did.
    variance = max(documents * error**2, difference * (1 - difference))
    return float(variance * (reach / difference) ** 2)


def balanced_share(hits: ArrayLike, classes: ArrayLike) -> float:
    """The mean over the classes of each one's share of hits."""
    members = np.unique(classes, return_inverse=True)[1]
    return float(np.mean(np.bincount(members, np.asarray(hits, float)) / np.bincount(members)))
