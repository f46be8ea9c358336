"""Does the recommended explainer find the words which truly decide?

    python examples/planted.py DATA WORK

DATA is a folder of splits with two classes. Half of its documents get planted words, which
overrule their label (after Bastings et al. 2022). A BiLSTM learns that, and on the test split each
explainer's fidelity and CSR are set beside the share of the deciding words that it sends.
"""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mean

import click

import xgame
from xgame_models import train

SIGNS, SECOND_SIGNS, CONTEXT = ("lantern", "pebble"), ("ladder", "saddle"), "walnut"
ONE, TOGETHER, EITHER = TASKS = "One word", "Two words together", "Either of two words"
EXPLAINERS = "topk-attention,erasure,topk-grad,grad-norm,leave-one-out,lime:samples=64"
K = 3


def deciding(task: str, label: int) -> list[str]:
    """The words that set this label."""
    return [SIGNS[label], *{ONE: [], TOGETHER: [CONTEXT], EITHER: [SECOND_SIGNS[label]]}[task]]


def plant(
    documents: Sequence[xgame.Document], labels: list[str], task: str, generator: random.Random
) -> Iterator[xgame.Document]:
    """Of two words together, one alone is a decoy. Of either, one alone sets the label too."""
    for document in documents:
        words, label = document.text.split(), document.label
        if generator.random() < 0.5:
            label = generator.choice(labels)
            added = deciding(task, labels.index(label))
            if task == EITHER and generator.random() < 0.5:
                added = [generator.choice(added)]
        else:
            added = [generator.choice([*SIGNS, CONTEXT])] if task == TOGETHER else []
        for word in added:
            words.insert(generator.randint(0, len(words)), word)
        yield xgame.Document(" ".join(words), label=label)


def report(task: str, run: xgame.Run) -> None:
    """On the scored documents that hold all the deciding words of a label."""
    planted = [
        (document, found)
        for document in run.documents()
        for found in (set(deciding(task, label)) for label in range(len(SIGNS)))
        if document["fold"] is not None and found <= set(document["text"].split())
    ]
    learnt = mean(document["prediction"] == document["label"] for document, _ in planted)
    click.echo(
        f"\n{task}: the model follows the rule on {learnt:.1%} of {len(planted):,} documents.\n\n"
        "| Explainer | Fidelity % | CSR % | Deciding words sent % | Verdict |\n"
        "|---|---|---|---|---|"
    )
    for row in (row for row in run.results if row["k"] == K):
        name = row["explainer"]
        sent = mean(
            len(found.intersection(each["message"])) / len(found)
            for document, found in planted
            for each in document["explanations"]
            if each["explainer"] == name
        )
        verdicts = {
            "recommended": name == run.conclusion["recommended"],
            "best CSR": name in run.conclusion["best"],
            "baseline": row["baseline"],
            "fails a check": "failed" in row["checks"].values(),
        }
        shares = row["metrics"]["fidelity"]["value"], row["csr"], sent
        cells = [f"`{name}`", *(f"{100 * share:.1f}" for share in shares)]
        cells.append(", ".join(verdict for verdict, holds in verdicts.items() if holds))
        click.echo(f"| {' | '.join(cells)} |")


@click.command(help=__doc__)
@click.argument("data")
@click.argument("work", type=click.Path(file_okay=False, path_type=Path))
@click.option("--vectors", default="sentence-transformers/all-MiniLM-L6-v2", show_default=True)
@click.option("--layperson", default="vectors", show_default=True)
@click.option("--training", type=int, help="Train on a seeded sample of this size.")
@click.option("--scored", type=int, help="Score a seeded sample of this size.")
def main(
    data: str, work: Path, vectors: str, layperson: str, training: int | None, scored: int | None
) -> None:
    splits = xgame.read_data(data).splits
    labels = sorted({each.label for each in splits["train"].documents})
    if len(labels) != len(SIGNS):
        raise click.UsageError(f"{data} has {len(labels)} classes. Choose data with two.")
    for number, task in enumerate(TASKS, 1):
        generator, folder = random.Random(number), work / f"task{number}"
        planted = {
            name: list(plant(split.documents, labels, task, generator))
            for name, split in splits.items()
        }
        train("bilstm:epochs=5", planted, folder / "model", vectors=vectors, limit=training)
        options = {"k": K, "layperson": layperson, "limit": scored, "out": folder / "run"}
        report(task, xgame.evaluate(folder / "model", planted["test"], EXPLAINERS, **options))


if __name__ == "__main__":
    main()
