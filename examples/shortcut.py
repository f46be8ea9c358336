"""Does ``xgame shortcuts`` find a shortcut that a transformer has learnt?

    python examples/shortcut.py DATA WORK

DATA is a folder of splits. Two models are fine-tuned on a sample of its train split. For "planted",
a phrase is put into a third of one class. For "repaired", it is put as often into all classes
alike, and so it is in the test split. Models that are in WORK already are used again.
"""

import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click
import torch
import transformers

import xgame
from xgame_shortcuts import shortcuts

BATCH, RATE = 16, 1e-4


def plant(
    documents: Sequence[xgame.Document], phrase: str, shares: dict[str, float]
) -> list[xgame.Document]:
    """The documents, with the phrase at a random place in this share of each class."""
    generator, planted = random.Random(0), []
    for document in documents:
        words = document.text.split()
        if generator.random() < shares.get(document.label, 0):
            words.insert(generator.randint(0, len(words)), phrase)
        planted.append(replace(document, text=" ".join(words)))
    return planted


def fine_tune(base: str, documents: list[xgame.Document], labels: list[str], out: Path) -> None:
    """One epoch, in batches of like length, with the word embeddings left as they are."""
    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        base, id2label=dict(enumerate(labels))
    ).train()
    model.get_input_embeddings().requires_grad_(False)
    documents = sorted(documents, key=lambda each: len(each.text))
    batches = [documents[start : start + BATCH] for start in range(0, len(documents), BATCH)]
    random.Random(0).shuffle(batches)
    optimiser = torch.optim.AdamW(model.parameters(), RATE, fused=True)
    steps = len(batches)
    schedule = transformers.get_linear_schedule_with_warmup(optimiser, steps // 10, steps)
    for batch in batches:
        texts = [each.text for each in batch]
        inputs = tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        targets = torch.tensor([labels.index(each.label) for each in batch])
        model(**inputs, labels=targets).loss.backward()
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
    tokenizer.save_pretrained(out)
    model.save_pretrained(out)


@click.command(help=__doc__)
@click.argument("data")
@click.argument("work", type=click.Path(file_okay=False, path_type=Path))
@click.option("--base", default="sentence-transformers/all-MiniLM-L6-v2", show_default=True)
@click.option("--phrase", default="last summer", show_default=True)
@click.option("--training", default=3000, show_default=True, help="The documents to train on.")
@click.option("--scored", default=600, show_default=True, help="The documents to search.")
def main(data: str, work: Path, base: str, phrase: str, training: int, scored: int) -> None:
    train = xgame.read_data(data, limit=training).splits["train"].documents
    test = xgame.read_data(data, limit=scored).splits["test"].documents
    labels = sorted({each.label for each in train})
    evenly = dict.fromkeys(labels, 1 / 3 / len(labels))
    for name, shares in (("planted", {labels[-1]: 1 / 3}), ("repaired", evenly)):
        if not (work / name / "model.safetensors").exists():
            fine_tune(base, plant(train, phrase, shares), labels, work / name)
    test = plant(test, phrase, evenly)
    click.echo(shortcuts(work / "planted", test, against=work / "repaired", out=work / "found"))


if __name__ == "__main__":
    main()
