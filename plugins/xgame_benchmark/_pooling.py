"""A mean over seeds, with its uncertainty over documents and seeds. See docs/benchmark.md.

Each run's own interval gives its variance, with all that widens it: groups of documents, the
layperson's training, early stopping. The documents that two runs share give their correlation.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import stats

LEVEL = 0.05
_SEED_LEVEL = 0.01
"""The level of the F test that the seeds differ."""
_Z = float(stats.norm.isf(LEVEL / 2))
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Sample:
    """What one run found for a metric, or for the difference of two explainers under it."""

    mean: float
    interval: Sequence[float]
    values: Floats
    groups: NDArray[np.intp]
    """A number for each value. A document has the same one in the runs of all seeds."""


@dataclass(frozen=True)
class Estimate:
    mean: float
    variance: float
    freedom: float
    """The degrees of freedom of the variance."""

    @property
    def margin(self) -> float:
        return float(stats.t.isf(LEVEL / 2, self.freedom) * np.sqrt(self.variance))

    @property
    def p(self) -> float:
        """The p-value of the test that the mean is 0. Rounding errors count as 0."""
        return float(2 * stats.t.sf(abs(self.mean) / max(self.variance**0.5, 1e-9), self.freedom))


def pooled(samples: Sequence[Sample]) -> Estimate:
    """The pooled estimate from runs with t intervals."""
    margins = np.array([max(s.mean - s.interval[0], s.interval[1] - s.mean) for s in samples])
    counts = [max(1, len(np.unique(each.groups)) - 1) for each in samples]
    groups = np.unique(np.concatenate([each.groups for each in samples]))
    return _pooled(samples, margins / stats.t.isf(LEVEL / 2, counts), max(1, len(groups) - 1))


def interval(samples: Sequence[Sample]) -> list[float]:
    """The 95% interval of the mean: Wilson's where the runs have it, and else Student's."""
    if len(samples) == 1:
        return list(samples[0].interval)
    if not all(map(_is_share, samples)):
        found = pooled(samples)
        return [found.mean - found.margin, found.mean + found.margin]
    share = float(np.mean([each.mean for each in samples]))
    spread = share * (1 - share) or 1  # At 0 and 1 the seeds agree, and this cancels out.
    found = _pooled(samples, np.sqrt([spread / _effective_size(each) for each in samples]), np.inf)
    q = found.margin**2 / spread
    margin = float(np.sqrt(q * share * (1 - share) + q * q / 4))
    low, high = ((share + q / 2 + sign * margin) / (1 + q) for sign in (-1, 1))
    return [min(max(low, 0.0), share), max(min(high, 1.0), share)]


def average(by_data: Sequence[Sequence[Estimate]]) -> Estimate:
    """The mean of estimates. Those of one dataset share documents, so their errors may add up."""
    count = sum(map(len, by_data))
    variances = [(sum(each.variance**0.5 for each in own) / count) ** 2 for own in by_data]
    freedoms = [min(each.freedom for each in own) for own in by_data]
    return _sum(sum(each.mean for own in by_data for each in own) / count, variances, freedoms)


def _is_share(sample: Sample) -> bool:
    low, high = sample.interval
    return bool(np.isin(sample.values, (0, 1)).all()) and 0 <= low < high <= 1


def _effective_size(sample: Sample) -> float:
    """The number of independent documents that gives this Wilson interval."""
    end = sample.interval[0] if sample.mean > 0.5 else sample.interval[1]
    return _Z**2 * end * (1 - end) / (sample.mean - end) ** 2


def _pooled(samples: Sequence[Sample], errors: Floats, freedom: float) -> Estimate:
    """The variance from documents, plus any excess variance between the seeds."""
    seeds, means = len(samples), np.array([each.mean for each in samples])
    least, most = (np.outer(errors, errors) * each for each in _correlations(samples))
    of_documents = float(most.mean())
    if seeds == 1:
        return Estimate(float(means[0]), of_documents, freedom)
    explained = (np.trace(most) - seeds * least.mean()) / (seeds - 1)
    spread = float(means.var(ddof=1))
    # Three seeds often differ a little by chance. Their two degrees of freedom would then make
    # an interval several times too wide, so those count only where the seeds differ significantly.
    significant = spread > explained * stats.f.isf(_SEED_LEVEL, seeds - 1, min(freedom, 1e6))
    variances = [of_documents, max(0.0, spread - explained) / seeds]
    return _sum(float(means.mean()), variances, [freedom, seeds - 1 if significant else freedom])


def _sum(mean: float, variances: Sequence[float], freedoms: Sequence[float]) -> Estimate:
    """An estimate with the sum of the variances, and Satterthwaite's degrees of freedom."""
    total, shares = sum(variances), np.divide(variances, sum(variances) or 1)
    inverse = float(np.sum(shares**2 / np.array(freedoms)))
    return Estimate(mean, total, min(1 / (inverse or 1e-9), 1e9))


def _correlations(samples: Sequence[Sample]) -> tuple[Floats, Floats]:
    """Lower and upper bounds of the correlations between the runs' means.

    The two differ for a run whose values are all equal, which says nothing of its correlation.
    """
    size = 1 + max(int(each.groups.max(initial=0)) for each in samples)

    def cosines(rows: Floats) -> Floats:
        lengths = np.linalg.norm(rows, axis=1, keepdims=True)
        units = rows / np.where(lengths > 1e-9, lengths, np.nan)
        return np.asarray(units @ units.T)

    residuals = [np.bincount(s.groups, s.values - s.values.mean(), size) for s in samples]
    overlap = cosines(np.array([np.bincount(s.groups, minlength=size) for s in samples], float))
    found = cosines(np.array(residuals))
    unknown, known = np.isnan(found), found.clip(0, 1)
    return np.where(unknown, np.eye(len(samples)), known), np.where(unknown, overlap, known)
