"""Trains the three encoders of Jain and Wallace (2019), and writes their table of mean tau.

    python examples/attention/reproduce.py DATA WORK --vectors spacy:en_core_web_lg

DATA holds the folders sst2, imdb, agnews, 20news_sports, snli and babi1 to babi3. The models, the
reports and table.md go into WORK. Run it again to resume.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import click

import xgame
from xgame_attention import diagnose
from xgame_models import train

ENCODERS = {"bilstm": "BiLSTM", "cnn": "CNN", "average": "Average"}
LONGEST = 400
ADVERSARIES = 50
SMALL = "hidden=32:scaled=false:batch=50:lr=0.003"
"""Jain and Wallace's network and batch for bAbI, at three times their learning rate."""


@dataclass(frozen=True)
class Setting:
    """What is trained and tested on one dataset. It is sized for one processor core."""

    title: str
    theirs: tuple[str, str, str] = ("", "", "")
    """By encoder, the means in Jain and Wallace's released results."""
    epochs: int = 8
    limit: int | None = None
    options: str = "batch=32"
    vectors: str | None = None
    """In place of ``--vectors``."""


def babi(task: int, epochs: int, limit: int) -> Setting:
    options = f"{SMALL}:patience=10"
    return Setting(f"bAbI {task}", epochs=epochs, limit=limit, options=options, vectors="random:50")


DATASETS = {
    "sst2": Setting("SST", (".35 .29 .66", ".48 .35 .49", ".61 .62 .56"), 4),
    "imdb": Setting("IMDB", (".44 .34 .52", ".45 .29 .51", ".67 .58 .64"), 1, 100),
    "agnews": Setting("AG News", (".39 .37 .61", ".49 .36 .46", ".77 .51 .49"), 1, 500),
    "20news_sports": Setting(
        "20 Newsgroups", (".13 .12 .53", ".45 .32 .55", ".77 .72 .62"), 5, 100
    ),
    "snli": Setting(
        "SNLI",
        (".31 .29 .24", ".23 .26 .34", ".58 .59 .59"),
        30,
        500,
        "scaled=false:batch=128:patience=2:precision=bf16",
    ),
    "babi1": babi(1, 12, 200),
    "babi2": babi(2, 25, 200),
    "babi3": babi(3, 15, 50),
}


def read(source: Path) -> dict[str, list[xgame.Document]]:
    """As in the paper: lower case, of AG News two classes, and single texts under 400 words."""
    return {
        name: [
            xgame.Document(d.text.lower(), d.query and d.query.lower(), d.label)
            for d in split.documents
            if d.label not in ("Sports", "Sci/Tech")
            if d.query or len(xgame.split_words(d.text)) < LONGEST
        ]
        for name, split in xgame.read_data(source).splits.items()
    }


def table(work: Path) -> str:
    lines = [
        "| Data | Encoder | Accuracy % | Epochs | Documents | Ours | Theirs | Shuffled | Far % |",
        "|---|---|---|---|---|---|---|---|---|",
    ]
    for dataset, setting in DATASETS.items():
        for (encoder, name), theirs in zip(ENCODERS.items(), setting.theirs, strict=True):
            for path in sorted(work.glob(f"{dataset}/{encoder}*/attention/attention.json")):
                found, folder = json.loads(path.read_text()), path.parent.parent
                card = json.loads((folder / "model" / "xgame-model.json").read_text())
                means = (tau["mean"] for tau in found["kendall_tau"].values())
                ours = " ".join("-" if x is None else f"{x:.2f}".replace("0.", ".") for x in means)
                cells = [setting.title, name + ", frozen vectors" * (folder.name != encoder)]
                cells += [f"{100 * card['accuracy']['test']:.1f}", str(len(card["history"]))]
                cells += [f"{found['data']['documents']:,}", ours, theirs]
                cells += [f"{found['permutation']['median_tvd']:.3f}"]
                cells += [f"{100 * found['adversarial']['far']:.0f}"]
                lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("work", type=click.Path(file_okay=False, path_type=Path))
@click.option("--vectors", default="spacy:en_core_web_lg", show_default=True)
@click.option("--dataset", "datasets", multiple=True, type=click.Choice(list(DATASETS)))
@click.option("--encoder", "encoders", multiple=True, type=click.Choice(list(ENCODERS)))
@click.option("--epochs", type=click.IntRange(1), help="In place of each dataset's own.")
@click.option("--limit", type=click.IntRange(1), help="Test a sample of this many documents.")
@click.option("--frozen", is_flag=True, help="Do not train the word vectors.")
def main(
    data: Path,
    work: Path,
    vectors: str,
    datasets: Sequence[str],
    encoders: Sequence[str],
    epochs: int | None,
    limit: int | None,
    frozen: bool,
) -> None:
    for dataset in datasets or DATASETS:
        setting, splits = DATASETS[dataset], read(data / dataset)
        for encoder in encoders or ENCODERS:
            folder = work / dataset / (encoder + "-frozen" * frozen)
            if not (folder / "attention" / "attention.json").exists():
                name = f"{encoder}:tune={not frozen}:{setting.options}"
                name += f":epochs={epochs or setting.epochs}"
                train(name, splits, folder / "model", vectors=setting.vectors or vectors)
                options = {"limit": limit or setting.limit, "out": folder / "attention"}
                diagnose(folder / "model", splits["test"], adversaries=ADVERSARIES, **options)
    (work / "table.md").write_text(table(work), encoding="utf-8")
    click.echo(table(work))


if __name__ == "__main__":
    main()
