"""What does early stopping cost a model on SST? A diagnosis; no reported model comes from it.

    python examples/paper/stopping.py DATA WORK --vectors spacy:en_core_web_lg

Run it after reproduce.py. It trains each seed again, which repeats it step for step, and measures
the test accuracy after every epoch. The epoch that the validation split chose is in bold.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

import xgame
from xgame_models import train


def card(folder: Path | str) -> dict[str, Any]:
    return json.loads(Path(folder, "xgame-model.json").read_text())


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("work", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--vectors", default="spacy:en_core_web_lg", show_default=True)
@click.option("--model", default="entmax", show_default=True)
def main(data: Path, work: Path, vectors: str, model: str) -> None:
    splits = xgame.read_data(data / "sst2").splits
    watched = {"train": splits["train"].documents, "validation": splits["test"].documents}
    for kept in map(card, sorted(work.glob(f"sst2/*/{model}/model"))):
        scores = [epoch["score"] for epoch in kept["history"]]
        name = f"{kept['model']}:epochs={len(scores)}:patience={len(scores)}"
        with TemporaryDirectory() as out:
            train(name, watched, out, vectors=vectors, seed=kept["seed"])
            cells = [f"{100 * epoch['accuracy']:.1f}" for epoch in card(out)["history"]]
        chosen = scores.index(max(scores))
        cells[chosen] = f"**{cells[chosen]}**"
        click.echo(f"| {kept['seed']} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
