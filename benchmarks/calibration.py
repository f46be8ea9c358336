"""How often do xgame's tests and intervals mislead, and how often do they find 5 points?

    python benchmarks/calibration.py DATA [--trials 100] [--layperson bow] [--sizes 200/0,200/200]

A size is SCORED/TRAINING, and a training size of 0 means cross-fitting. Each trial samples
documents from a labelled dataset, and a classifier looks the gold label up. Three strong
explainers and three weak ones are equal by construction. A seventh mixes the two kinds so as to
be 5 points under the strong ones, by a pilot. If that misses by over half a point, its differences
are moved to a mean of 5 for the power. A row's true CSR is the mean of its kind.
"""

import gc
import logging
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations

import click
import numpy as np

import xgame
from xgame._base.protocols import Record
from xgame._data.folds import lay_out
from xgame._engine.csr import Laypeople
from xgame._engine.decisions import Decisions
from xgame._engine.messages import ExplainerScores, Messages
from xgame._explain.explainers import parse_explainer
from xgame._explain.runtime import Runtime
from xgame._model.loading import load_model
from xgame._model.model import BatchedModel
from xgame._plugins.names import build
from xgame.toolkit import Tally, judge

KINDS = {kind: [f"{kind} {n}" for n in range(3)] for kind in ("strong", "weak")}
PILOT = 10

Scores = tuple[dict[str, Record], dict[tuple[str, str], Record]]


class Lookup:
    def __init__(self, documents: Sequence[xgame.Document]) -> None:
        self.answers = {each.text: each.label for each in documents}
        self.labels = sorted(set(self.answers.values()))

    def predict(self, documents: Sequence[xgame.Document]) -> list[list[bool]]:
        return [[label == self.answers[each.text] for label in self.labels] for each in documents]


class Noisy:
    """Telling words under noise of its own; for a share of the documents, noise alone."""

    def __init__(self, telling: Counter[str], nth: int, blind: float) -> None:
        self.telling, self.nth, self.blind = telling, nth, blind

    def explain(self, batch: xgame.Batch) -> Iterator[np.ndarray]:
        for generator, words in zip(batch.generators, batch.words, strict=True):
            *noise, lot = generator.random((self.nth + 1, len(words) + 1))[-1]
            yield noise + (lot >= self.blind) * np.array([self.telling[w.lower()] for w in words])


def telling_words(documents: Sequence[xgame.Document]) -> Counter[str]:
    """How far each word's commonest class is above an even share."""
    words = (({w.lower() for w in xgame.split_words(d.text)}, d.label) for d in documents)
    pairs = Counter((word, label) for own, label in words for word in own)
    uses, most = Counter(), Counter()
    for (word, _), count in pairs.items():
        uses[word] += count
        most[word] = max(most[word], count)
    even = 1 / len({each.label for each in documents})
    return Counter({word: 2 * (most[word] - even * n) / (n + 10) for word, n in uses.items()})


def trial(
    pool: Sequence[xgame.Document],
    model: BatchedModel,
    telling: Counter[str],
    layperson: xgame.Layperson,
    size: tuple[int, ...],
    seed: int,
    blind: dict[str, float],
) -> Scores:
    """The results and comparisons of `evaluate`, without its baselines and checks."""
    scored, training = size
    sample = random.Random(seed).sample(pool, scored + training)
    layout = lay_out(
        {"test": sample[:scored]} | ({"train": sample[scored:]} if training else {}), seed
    )
    explainers = [
        parse_explainer(Noisy(telling, n, blind[name]), name) for n, name in enumerate(blind)
    ]
    runtime, inputs = Runtime(model, [5], seed), model.prepare(layout.documents)
    explained = runtime.explain(explainers, inputs)
    decisions = Decisions(runtime, layout, inputs, [[each] for each in inputs], explained, {})
    laypeople, tallies = Laypeople(layperson, decisions, seed), []
    for config in explainers:
        (row,) = Messages.at_each_k(ExplainerScores.of(config, decisions, runtime), [5])
        hits = dict(zip(row.scored, laypeople.hits(row, laypeople.guesses(row)), strict=True))
        tallies.append(Tally(row.name, 5, False, row.mean_words, hits))
    results, pairs = judge(tallies, decisions.groups, laypeople.variance_factor, "")
    return {row["explainer"]: row for row in results}, {
        (pair["a"], pair["b"]): pair for pair in pairs
    }


def figures(trials: Sequence[Scores]) -> tuple[float, float, float]:
    equal = [run[pair] for _, run in trials for n in KINDS.values() for pair in combinations(n, 2)]
    unequal = [run[name, "mixed"] for _, run in trials for name in KINDS["strong"]]
    shift, covered = 0.05 - np.mean([pair["difference"] for pair in unequal]), []
    shift *= abs(shift) > 0.005
    for names in KINDS.values():
        rows = [run[name] for run, _ in trials for name in names]
        truth = np.mean([row["csr"] for row in rows])
        covered += [row["csr_interval"][0] <= truth <= row["csr_interval"][1] for row in rows]
    return (
        np.mean([pair["p"] < 0.05 for pair in equal]),
        np.mean(covered),
        np.mean([pair["interval"][0] + shift > 0 for pair in unequal]),
    )


@click.command(help=__doc__)
@click.argument("data")
@click.option("--trials", "count", default=100)
@click.option("--layperson", default="bow")
@click.option("--sizes", default="200/0,500/0,2000/0,200/200,500/500,2000/2000")
def main(data: str, count: int, layperson: str, sizes: str) -> None:
    logging.getLogger("xgame").setLevel(logging.ERROR)
    pool = [each for split in xgame.read_data(data).splits.values() for each in split.documents]
    random.Random(0).shuffle(pool)
    telling, pool = telling_words(pool[: len(pool) // 5]), pool[len(pool) // 5 :]
    setting = pool, load_model(Lookup(pool), xgame.ClassifierOptions()), telling
    setting += (build("laypeople", layperson),)
    gc.freeze()
    print("| Scored | Training | False differences | Coverage | Power |")
    print("|---|---|---|---|---|")
    for size in [tuple(map(int, each.split("/"))) for each in sizes.split(",")]:
        pilots = [trial(*setting, size, count + n, {"strong": 0, "weak": 1}) for n in range(PILOT)]
        lead = np.mean([pairs["strong", "weak"]["difference"] for _, pairs in pilots])
        blind = {name: int(kind == "weak") for kind, names in KINDS.items() for name in names}
        trials = [trial(*setting, size, n, blind | {"mixed": 0.05 / lead}) for n in range(count)]
        cells = [f"{size[0]:,}", f"{size[1]:,}" if size[1] else "cross-fit"]
        print(f"| {' | '.join([*cells, *map('{:.1%}'.format, figures(trials))])} |", flush=True)


if __name__ == "__main__":
    main()
