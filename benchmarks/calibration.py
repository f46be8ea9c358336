"""How often do xgame's tests and intervals mislead?

Each trial samples documents from a labelled dataset and plays five random explainers, which
are equally good by construction, against a classifier that looks the gold label up.

    python benchmarks/calibration.py DATA [--trials 100] [--sizes SCORED/TRAINING,...]

A training size of 0 means cross-fitting.
"""

import logging
import random

import click
import numpy as np

import xgame


class Lookup:
    def __init__(self, documents):
        self.answers = {each.text: each.label for each in documents}
        self.labels = sorted(set(self.answers.values()))

    def predict(self, documents):
        return [[label == self.answers[each.text] for label in self.labels] for each in documents]


class AnotherRandom:
    """A draw of its own: the nth that each document's generator gives."""

    def __init__(self, nth):
        self.nth = nth

    def explain(self, batch):
        pairs = zip(batch.generators, batch.words, strict=True)
        return [generator.random((self.nth + 1, len(words)))[-1] for generator, words in pairs]


def trials(pool, scored, training, count):
    explainers = {f"random {nth}": AnotherRandom(nth) for nth in range(1, 5)}
    classifier = Lookup(pool)
    for seed in range(count):
        sample = random.Random(seed).sample(pool, scored + training)
        test, train = sample[:scored], sample[scored:]
        data = {"train": train, "test": test} if train else test
        yield xgame.evaluate(classifier, data, explainers, layperson="bow", seed=seed)


@click.command(help=__doc__)
@click.argument("data")
@click.option("--trials", "count", default=100)
@click.option("--sizes", default="200/0,500/0,200/200,500/500,500/2000,1000/250")
def main(data, count, sizes):
    logging.getLogger("xgame").setLevel(logging.ERROR)
    pool = [each for split in xgame.read_data(data).splits.values() for each in split.documents]
    print("| Scored | Training | False differences | Coverage |\n|---|---|---|---|")
    for size in sizes.split(","):
        scored, training = map(int, size.split("/"))
        runs = [run.to_dict() for run in trials(pool, scored, training, count)]
        false = np.mean([each["p"] < 0.05 for run in runs for each in run["comparisons"]])
        rows = [row for run in runs for row in run["results"] if row["k"] == 5]
        truth = np.mean([row["csr"] for row in rows])
        low, high = np.array([row["csr_interval"] for row in rows]).T
        covered = np.mean((low <= truth) & (truth <= high))
        print(f"| {scored} | {training or 'cross-fit'} | {false:.1%} | {covered:.1%} |", flush=True)


if __name__ == "__main__":
    main()
