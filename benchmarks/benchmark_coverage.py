"""How often a benchmark's 95% interval holds the true mean, on simulated values and three seeds.

    python benchmarks/benchmark_coverage.py

A value is a document's own part (standard deviation 1), noise (0.5), and a shift of the whole run.
A share is whether that is above 0.
"""

import numpy as np

from xgame._results.statistics import mean_interval
from xgame_benchmark._pooling import Sample, interval

DESIGNS = {
    "the same 150": (150, [150] * 3),
    "30, 60 and 120 of 150": (150, [30, 60, 120]),
    "100 each of 5,000": (5000, [100] * 3),
}


def coverage(documents: int, sizes: list[int], shift: float, share: bool, trials: int) -> float:
    generator, hits = np.random.default_rng(0), 0
    for _ in range(trials):
        own, samples = generator.normal(size=documents), []
        for size in sizes:
            drawn = generator.choice(documents, size, replace=False)
            values = own[drawn] + generator.normal(generator.normal(0, shift), 0.5, size)
            values = (values > 0).astype(float) if share else values
            samples.append(Sample(values.mean(), mean_interval(values, drawn), values, drawn))
        low, high = interval(samples)
        hits += low <= share / 2 <= high
    return hits / trials


if __name__ == "__main__":
    for name, design in DESIGNS.items():
        found = [
            " / ".join(f"{coverage(*design, shift, share, 500):.0%}" for share in (False, True))
            for shift in (0, 0.05, 0.15, 0.5)
        ]
        print(f"| {name} | {' | '.join(found)} |")
