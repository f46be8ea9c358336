"""Does the verdict pick an explainer that finds the words which truly decide?

    python examples/planted.py DATA WORK

DATA is a folder of splits with two classes. Half of its documents get planted words, which
overrule their label (after Bastings et al. 2022). A BiLSTM learns that, the game is played on the
test split, and each explainer's CSR is set beside the share of the deciding words that it sends.
"""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mean

import click

import xgame
from xgame_models import train

SIGNS, CONTEXT = ("lantern", "pebble"), "walnut"
TASKS = {"One word": [], "Two words together": [CONTEXT]}
EXPLAINERS = "topk-attention,erasure,topk-grad,grad-norm,leave-one-out"
K = 3


def plant(
    documents: Sequence[xgame.Document],
    labels: list[str],
    context: list[str],
    generator: random.Random,
) -> Iterator[xgame.Document]:
    """A sign, with its context if it has one, sets the label. Either alone is a decoy."""
    for document in documents:
        words, label = document.text.split(), document.label
        if generator.random() < 0.5:
            label = generator.choice(labels)
            added = [SIGNS[labels.index(label)], *context]
        else:
            added = [generator.choice([*SIGNS, *context])] if context else []
        for word in added:
            words.insert(generator.randint(0, len(words)), word)
        yield xgame.Document(" ".join(words), label=label)


def report(title: str, run: xgame.Run, context: list[str]) -> None:
    planted = []
    for document in run.documents():
        found = {*SIGNS, *context}.intersection(document["text"].split())
        if document["fold"] is not None and len(found) == 1 + len(context):
            planted.append((document, found))
    learnt = mean(document["prediction"] == document["label"] for document, _ in planted)
    click.echo(
        f"\n{title}: the model follows the rule on {learnt:.1%} of {len(planted):,} documents."
    )
    click.echo("\n| Explainer | CSR % | Deciding words sent % | Verdict |\n|---|---|---|---|")
    for row in sorted(run.results, key=lambda row: -row["csr"]):
        name = row["explainer"]
        sent = mean(
            len(found.intersection(each["message"])) / len(found)
            for document, found in planted
            for each in document["explanations"]
            if each["explainer"] == name
        )
        if row["k"] == K:
            verdict = "best" * (name in run.conclusion["best"]) or "baseline" * row["baseline"]
            verdict += " fails a check" * ("failed" in row["checks"].values())
            click.echo(f"| `{name}` | {100 * row['csr']:.1f} | {100 * sent:.1f} | {verdict} |")


@click.command(help=__doc__)
@click.argument("data")
@click.argument("work", type=click.Path(file_okay=False, path_type=Path))
@click.option("--vectors", default="sentence-transformers/all-MiniLM-L6-v2", show_default=True)
@click.option("--layperson", default="vectors", show_default=True)
def main(data: str, work: Path, vectors: str, layperson: str) -> None:
    splits = xgame.read_data(data).splits
    labels = sorted({each.label for each in splits["train"].documents})
    if len(labels) != len(SIGNS):
        raise click.UsageError(f"{data} has {len(labels)} classes. Choose data with two.")
    for number, (title, context) in enumerate(TASKS.items(), 1):
        generator, folder = random.Random(number), work / f"task{number}"
        planted = {
            name: list(plant(split.documents, labels, context, generator))
            for name, split in splits.items()
        }
        train("bilstm:epochs=5", planted, folder / "model", vectors=vectors)
        options = {"k": K, "layperson": layperson, "out": folder / "run"}
        report(
            title, xgame.evaluate(folder / "model", planted["test"], EXPLAINERS, **options), context
        )


if __name__ == "__main__":
    main()
