"""What does keeping the features in factors gain over scikit-learn's LogisticRegression?

    python benchmarks/laypeople.py DATA [--messages 1500] [--layperson vectors]

A message is five random words of a document, and its class is the gold label. Each side fits the
first messages and guesses as many others, on one thread. scikit-learn gets the same features
multiplied out, the same folds and the same rule for stopping. It tries the same values of C in the
same order, each from the last one's weights.
"""

import random
from functools import partial
from time import process_time
from unittest.mock import patch

import click
import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

import xgame
from xgame_laypeople import _regression
from xgame_laypeople._linear import BagOfWords
from xgame_laypeople._regression import Block, Classes, Features, Floats
from xgame_laypeople._vectors import Vectors


class Multiplied(Features):
    """The same columns in one matrix."""

    def __init__(self, blocks: list[Block]) -> None:
        parts = [b.rows if b.table is None else b.rows @ b.table for b in blocks]
        self.matrix = sparse.hstack([sparse.csr_matrix(part) for part in parts], format="csr")
        super().__init__([Block(self.matrix)])

    def take(self, which: np.ndarray) -> "Multiplied":
        return Multiplied([Block(self.matrix[which])])


def solve(
    solver: str, features: Multiplied, targets: Classes, c: float, start: Floats, tolerance: float
) -> Floats:
    of_the_mean = tolerance / max(len(targets), _regression._FEWEST)
    model = LogisticRegression(C=c, solver=solver, tol=of_the_mean, max_iter=1000, warm_start=True)
    model.coef_, model.intercept_ = start[:-1].T, start[-1]
    model.fit(features.matrix, targets)
    return np.vstack([model.coef_.T, model.intercept_], dtype=np.float32)


def measure(
    layperson: BagOfWords, messages: list[xgame.Message], labels: list[str]
) -> tuple[float, float]:
    """CPU seconds and accuracy."""
    half, started = len(messages) // 2, process_time()
    guesses = layperson.fit(messages[:half], labels[:half]).predict(messages[half:])
    return process_time() - started, np.mean(np.equal(guesses, labels[half:]))


@click.command(help=__doc__)
@click.argument("data")
@click.option("--messages", "count", default=1500)
@click.option("--layperson", "name", type=click.Choice(["vectors", "bow"]), default="vectors")
def main(data: str, count: int, name: str) -> None:
    generator = random.Random(0)
    documents = generator.sample(xgame.read_data(data).splits["train"].documents, 2 * count)
    labels, messages = [each.label for each in documents], []
    for each in documents:
        words = xgame.split_words(each.text.lower())
        sent = generator.sample(words, min(5, len(words)))
        messages.append(xgame.Message(tuple(sorted(sent)), each.query))
    layperson = Vectors() if name == "vectors" else BagOfWords()
    measure(layperson, messages, labels)  # Each word is encoded once, and not on anyone's time.
    found = {"xgame": measure(layperson, messages, labels)}
    for solver in ("newton-cg", "lbfgs"):
        with (
            patch("xgame_laypeople._linear.Features", Multiplied),
            patch.object(_regression, "_solve", partial(solve, solver)),
        ):
            found[solver] = measure(layperson, messages, labels)
    print("| Fitted by | Seconds | Times xgame's | Accuracy |\n|---|---|---|---|")
    for who, (seconds, accuracy) in found.items():
        print(f"| {who} | {seconds:.2f} | {seconds / found['xgame'][0]:.1f} | {accuracy:.1%} |")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
