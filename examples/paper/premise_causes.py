"""Why does the premise add so little on SNLI? Changes the amount of data, and the model.

    python examples/paper/premise_causes.py DATA WORK

It scores the validation split, and reuses the SNLI models that reproduce.py has trained. Run it
again to resume.
"""

import random
from collections.abc import Callable
from pathlib import Path
from statistics import mean

import click
from further_tables import paired
from settings import SETTINGS
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from tables import table

import xgame
from xgame_models import train

Documents = list[xgame.Document]


def hypothesis(pair: xgame.Document) -> list[str]:
    return xgame.split_words(pair.query.lower())


def side_by_side(pair: xgame.Document) -> list[str]:
    return hypothesis(pair) + [f"premise {word}" for word in xgame.split_words(pair.text.lower())]


def matched(pair: xgame.Document) -> list[str]:
    """Each word of the hypothesis, and whether the premise has it too."""
    own, premise = hypothesis(pair), set(xgame.split_words(pair.text.lower()))
    new = [word for word in own if word not in premise]
    return own + [f"new {word}" for word in new] + [f"{min(len(new), 6)} new words"]


def by_counts(features: Callable, training: Documents, scored: Documents) -> list[bool]:
    model = make_pipeline(
        CountVectorizer(analyzer=features), LogisticRegression(C=0.2, max_iter=500)
    ).fit(training, [each.label for each in training])
    return [guess == each.label for guess, each in zip(model.predict(scored), scored, strict=True)]


def by_bilstm(
    name: str, training: Documents, splits: dict[str, Documents], folder: Path, vectors: str
) -> list[bool]:
    splits = splits | {"train": training}
    if name == "hypothesis":
        splits = {
            split: [xgame.Document(each.query, label=each.label) for each in documents]
            for split, documents in splits.items()
        }
    train(SETTINGS["snli"].model_name(name, None), splits, folder / name / "model", vectors=vectors)
    model, scored = xgame.load_classifier(folder / name / "model"), splits["validation"]
    guesses = zip(xgame.predict(model, scored).argmax(axis=1), scored, strict=True)
    return [model.labels[guess] == each.label for guess, each in guesses]


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("work", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--vectors", default="spacy:en_core_web_lg", show_default=True)
def main(data: Path, work: Path, vectors: str) -> None:
    splits, rows = SETTINGS["snli"].read(data / "snli"), []
    whole, scored = splits["train"], splits["validation"]

    def add(name: str, size: int, alone: list[bool], both: list[bool]) -> None:
        gain = paired(both, alone, [each.text for each in scored])
        rows.append([name, f"{size:,}", *(f"{100 * mean(x):.1f}" for x in (alone, both)), gain])

    premises = list(dict.fromkeys(each.text for each in whole))
    random.Random(0).shuffle(premises)
    for part in (4, 2, 1):
        kept = set(premises[: len(premises) // part])
        some = [each for each in whole if each.text in kept]
        folder = work / "snli/seed0" if part == 1 else work / f"premise-causes/{part}"
        found = (by_bilstm(n, some, splits, folder, vectors) for n in ("hypothesis", "softmax"))
        add("BiLSTM with softmax attention", len(some), *found)
    alone = by_counts(hypothesis, whole, scored)
    for name, features in (("of each sentence", side_by_side), ("with word matches", matched)):
        add(f"Word counts {name}", len(whole), alone, by_counts(features, whole, scored))
    heads = ["Model", "Training pairs", "Hypothesis alone", "With the premise", "Gain"]
    click.echo(table("What the premise needs", heads, rows))


if __name__ == "__main__":
    main()
