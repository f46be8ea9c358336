"""With early stopping, how often is the recommendation wrong, and how often do intervals miss?

    python benchmarks/fidelity_stopping.py [--trials 500] [--words 20[,N]] [--keep] [--run FOLDER]

A document is a function of which words are hidden, with heavy-tailed effects of single words and
of pairs. Its terms are orthogonal, so a message's true fidelity has a closed form. An explainer
sees the single effects under noise of its own, which is set so that it trails the best by a given
number of points. Each trial draws documents from a pool, and runs xgame's own estimate, rounds,
tests and recommendation on them.

With --run, the pool is also the documents of a real run, and their mean stands for the truth.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import click
import numpy as np
from scipy.optimize import brentq

import xgame
from xgame._base.protocols import FIDELITY, RANDOM
from xgame._engine.rounds import MARGIN, Rounds
from xgame._results.comparing import Tally, judge
from xgame._results.recommendation import recommend
from xgame._results.statistics import looks_factor
from xgame_audit._fidelity import COPIES, ROUNDS, adjusted_r2

K, POOL = 5, 6000
PAIRS = 0.6
"""The variance from pairs of words, relative to that from single words."""
NOISE = 0.5
"""The best explainer's, on the logarithm of a word's effect."""
FIELDS = {
    "spread": (0, 2, 4, 6, 12, 20),
    "close": (0, 1, 2, 3.1, 4, 5),
    "just over the margin": (0, 3.1, 3.1, 3.1, 3.1, 3.1),
    "equal": (0,) * 6,
    "all random": (None,) * 6,
}
"""How many points each explainer trails the best. None sends random words."""


@dataclass(frozen=True)
class Explained:
    truth: float
    values: np.ndarray
    """The estimate on each document of the pool."""


class Pool:
    def __init__(self, words: int, generator: np.random.Generator) -> None:
        self.generator, self.hidden, self.responses = generator, [], []
        lengths = generator.integers(max(K + 1, words // 3), 5 * words // 3, POOL)
        self.shares = np.zeros((POOL, lengths.max()))
        """Of the variance of the response, by word."""
        for shares, length in zip(self.shares, lengths, strict=True):
            single = generator.standard_t(2, length)
            # Words that matter alone also matter together.
            chances = np.abs(single) / np.abs(single).sum()
            drawn = np.sort(generator.choice(length, (length, 2), p=chances))
            pairs = np.unique([(0, 1), *drawn[drawn[:, 0] < drawn[:, 1]]], axis=0)
            joint = generator.standard_t(2, len(pairs))
            ratio = generator.exponential(PAIRS)
            joint *= np.sqrt(ratio * (single @ single) / (joint @ joint))
            hidden = generator.random((COPIES, length)) < 0.5
            signs = 1.0 - 2 * hidden
            self.hidden.append(hidden)
            self.responses.append(signs @ single + signs[:, pairs].prod(axis=2) @ joint)
            shares[:length] = single**2 / (single @ single) / (1 + ratio)
        with np.errstate(divide="ignore"):
            self._effects = np.log(self.shares) / 2
        self.best = self._truth(self._picks(NOISE, generator.normal(size=self.shares.shape)))

    def _picks(self, noise: float, errors: np.ndarray) -> np.ndarray:
        return np.argpartition(-self._effects - noise * errors, K, axis=1)[:, :K]

    def _truth(self, picks: np.ndarray) -> float:
        return float(np.take_along_axis(self.shares, picks, axis=1).sum(axis=1).mean())

    def explainer(self, behind: float | None) -> Explained:
        errors, noise = self.generator.normal(size=self.shares.shape), 1e9
        if behind is not None:
            wanted = self.best - behind / 100
            noise = brentq(lambda x: self._truth(self._picks(x, errors)) - wanted, 0, 9, xtol=1e-3)
        picks = self._picks(noise, errors)
        documents = zip(self.hidden, picks, self.responses, strict=True)
        values = [adjusted_r2(hidden[:, own], f) for hidden, own, f in documents]
        return Explained(self._truth(picks), np.array(values))


def real_fields(folder: str) -> Iterator[tuple[str, dict[str, Explained]]]:
    """A run's explainers as they are, and with the nearest rivals moved to just over the margin."""
    run = xgame.load(folder)
    names = {row["explainer"] for row in run.results if not row["baseline"]} | {RANDOM}
    frame = run.documents_frame()
    frame = frame[frame.explainer.isin(names) & (frame.k == run.conclusion["k"])]
    values = frame.pivot(index="document", columns="explainer", values=FIDELITY).dropna()
    means = values.drop(columns=RANDOM).mean().sort_values(ascending=False)
    for count in sorted({0, 2, 3, len(means) - 1}):
        moved, near = values.copy(), means[1 : 1 + count]
        moved[near.index] += means.iloc[0] - 0.031 - near
        gaps = 100 * (means.iloc[0] - moved[means.index].mean()).abs()
        spread = 100 * (values[means.index[0]] - values[means.index[1]]).std()
        title = f"{', '.join(f'{gap:.1f}' for gap in gaps)} (standard deviation {spread:.0f})"
        yield title, {name: Explained(own.mean(), own.to_numpy()) for name, own in moved.items()}


def trial(rows: dict[str, Explained], sample: np.ndarray, keep: bool) -> tuple[str | None, dict]:
    """The recommended explainer, and each row's fidelity."""
    groups, candidates, values = np.arange(len(sample)), rows.keys() - {RANDOM}, {}
    rounds = Rounds(groups.tolist(), ROUNDS)
    for documents in rounds:
        for name in rows:
            if keep or name not in rounds.behind:
                values[name] = dict(enumerate(rows[name].values[sample[documents]].tolist()))
        rounds.update(values, candidates, groups)
    tallies = [Tally(name, K, name == RANDOM, K, own) for name, own in values.items()]
    results, comparisons = judge(tallies, groups, 1, None)
    wider, _ = judge(tallies, groups, looks_factor(len(ROUNDS)), None)
    for row, own in zip(results, wider, strict=True):  # `judge` uses CSR's keys.
        found = {"value": row["csr"], "interval": own["csr_interval"]}
        row["metrics"][FIDELITY] = found | {key: row[key] for key in ("documents", "beats_random")}
    by_csr = {"k": K, "headline": "", "best": [], "notes": []}
    chosen = recommend(by_csr, results, comparisons, candidates, "document")["recommended"]
    return chosen, {row["explainer"]: row["metrics"][FIDELITY] for row in results}


def figures(rows: dict[str, Explained], trials: Sequence[tuple[str | None, dict]]) -> Iterator[str]:
    def covers(name: str, found: dict) -> bool:
        return found[name]["interval"][0] <= rows[name].truth <= found[name]["interval"][1]

    best, named = max(row.truth for row in rows.values()), [t for t in trials if t[0]]
    for shares in (
        [chosen is not None for chosen, _ in trials],
        [best - rows[chosen].truth > MARGIN for chosen, _ in named],
        [covers(name, found) for _, found in trials for name in found],
        [covers(*each) for each in named] * (2 * len(named) > len(trials)),
    ):
        yield f"{100 * np.mean(shares):.1f}" if shares else ""
    yield f"{np.mean([found[RANDOM]['documents'] for _, found in trials]):.0f}"


@click.command(help=__doc__)
@click.option("--trials", "count", default=500)
@click.option("--words", default="20", help="The mean lengths of the documents.")
@click.option("--keep", is_flag=True, help="Drop no explainer, as in a run that has CSR too.")
@click.option("--run", help="A run with fidelity on many documents, to resample.")
def main(count: int, words: str, keep: bool, run: str | None) -> None:
    def report(kind: object, title: str, rows: dict[str, Explained]) -> None:
        samples = generator.integers(len(rows[RANDOM].values), size=(count, max(ROUNDS)))
        cells = figures(rows, [trial(rows, sample, keep) for sample in samples])
        print(f"| {kind} | {title} | {' | '.join(cells)} |", flush=True)

    print(
        "| Words | Explainers | Names one % | Over 3 points short % | Coverage % "
        "| Of the recommended % | Documents |\n|---|---|---|---|---|---|---|"
    )
    notes = []
    for length in map(int, words.split(",")):
        generator = np.random.default_rng(length)
        pool = Pool(length, generator)
        random = pool.explainer(None)
        for title, field in FIELDS.items():
            rows = {f"explainer {n}": pool.explainer(behind) for n, behind in enumerate(field)}
            first, second, *_ = rows.values()
            rows[RANDOM] = random
            report(length, title, rows)
            if title == "close":
                notes.append(
                    f"At {length} words the best has a fidelity of {first.truth:.1%}, estimated "
                    f"as {first.values.mean():.1%}, and random words {random.truth:.1%}. Its "
                    "differences from the second have a standard deviation of "
                    f"{100 * np.std(first.values - second.values):.0f} points."
                )
    for title, rows in real_fields(run) if run else ():
        report("real", title, rows)
    print("", *notes, sep="\n")


if __name__ == "__main__":
    main()
