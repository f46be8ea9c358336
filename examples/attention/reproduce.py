"""Trains the three encoders of Jain and Wallace (2019), and writes their table of mean tau.

    python examples/attention/reproduce.py DATA WORK --vectors spacy:en_core_web_lg

DATA holds the folders sst2, imdb, agnews, 20news_sports, snli and babi1. The models, the reports
and table.md go into WORK. The same command goes on where it stopped.
"""

import json
from collections.abc import Sequence
from pathlib import Path

import click

import xgame
from xgame_attention import diagnose
from xgame_models import train

ENCODERS = {"bilstm": "BiLSTM", "cnn": "CNN", "average": "Average"}
DATASETS = {
    "sst2": ("SST", ".35 .29 .66", ".48 .35 .49", ".61 .62 .56"),
    "imdb": ("IMDB", ".44 .34 .52", ".45 .29 .51", ".67 .58 .64"),
    "agnews": ("AG News", ".39 .37 .61", ".49 .36 .46", ".77 .51 .49"),
    "20news_sports": ("20 Newsgroups", ".13 .12 .53", ".45 .32 .55", ".77 .72 .62"),
    "snli": ("SNLI", ".31 .29 .24", ".23 .26 .34", ".58 .59 .59"),
    "babi1": ("bAbI 1", "", "", ""),
}
"""Each one's name and, by encoder, the means in Jain and Wallace's released results."""
LONGEST = 400


def read(source: Path) -> dict[str, list[xgame.Document]]:
    """As in the paper: lower case, under 400 words, and of AG News two classes."""
    return {
        name: [
            xgame.Document(d.text.lower(), d.query and d.query.lower(), d.label)
            for d in split.documents
            if d.label not in ("Sports", "Sci/Tech") and len(xgame.split_words(d.text)) < LONGEST
        ]
        for name, split in xgame.read_data(source).splits.items()
    }


def table(work: Path) -> str:
    lines = [
        "| Data | Encoder | Accuracy % | Epochs | Documents | Ours | Theirs |",
        "|---|---|---|---|---|---|---|",
    ]
    for dataset, (title, *published) in DATASETS.items():
        for (encoder, name), theirs in zip(ENCODERS.items(), published, strict=True):
            for path in sorted(work.glob(f"{dataset}/{encoder}*/attention/attention.json")):
                found, folder = json.loads(path.read_text()), path.parent.parent
                card = json.loads((folder / "model" / "xgame-model.json").read_text())
                means = (tau["mean"] for tau in found["kendall_tau"].values())
                ours = " ".join("-" if x is None else f"{x:.2f}".replace("0.", ".") for x in means)
                cells = [title, name + ", frozen vectors" * (folder.name != encoder)]
                cells += [f"{100 * card['accuracy']['test']:.1f}", str(len(card["history"]))]
                cells += [f"{found['data']['documents']:,}", ours, theirs]
                lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("work", type=click.Path(file_okay=False, path_type=Path))
@click.option("--vectors", default="spacy:en_core_web_lg", show_default=True)
@click.option("--dataset", "datasets", multiple=True, type=click.Choice(list(DATASETS)))
@click.option("--encoder", "encoders", multiple=True, type=click.Choice(list(ENCODERS)))
@click.option("--epochs", default=8, show_default=True)
@click.option("--limit", type=click.IntRange(1), help="Test a sample of this many documents.")
@click.option("--frozen", is_flag=True, help="Do not train the word vectors.")
def main(
    data: Path,
    work: Path,
    vectors: str,
    datasets: Sequence[str],
    encoders: Sequence[str],
    epochs: int,
    limit: int | None,
    frozen: bool,
) -> None:
    for dataset in datasets or DATASETS:
        splits = read(data / dataset)
        for encoder in encoders or ENCODERS:
            folder = work / dataset / (encoder + "-frozen" * frozen)
            if not (folder / "attention" / "attention.json").exists():
                name = f"{encoder}:tune={not frozen}:batch=32:epochs={epochs}"
                train(name, splits, folder / "model", vectors=vectors)
                options = {"limit": limit, "adversaries": 0, "out": folder / "attention"}
                diagnose(folder / "model", splits["test"], **options)
    (work / "table.md").write_text(table(work), encoding="utf-8")
    click.echo(table(work))


if __name__ == "__main__":
    main()
