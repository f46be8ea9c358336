"""What keeps the joint explainer from the paper's CSR? Changes one thing at a time, on IMDB.

    python examples/paper/joint_causes.py DATA WORK

Run it after reproduce.py has trained IMDB's softmax model. It reads the last 40 words of each
review, and scores the validation split. Run it again to resume.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Any

import click
import settings
import tables
from kept_joint import KeptJoint

import xgame
from xgame.toolkit import write_file

WORDS = 40


class Restarting(KeptJoint):
    """As in the paper's code, the chance of seeing the prediction starts anew in each epoch."""

    def chance(self, done: float) -> float:
        return self.access * (done * self.epochs % 1)


OURS = KeptJoint(epochs=3, precision="bf16")
PAPER = replace(OURS, prediction_gain=1, message_gain=1, score_gain=1)
VARIANTS = {
    "The paper's network": PAPER,
    "with the ramp restarted in each epoch": Restarting(
        epochs=3, precision="bf16", prediction_gain=1, message_gain=1, score_gain=1
    ),
    "with scores 16 times as large": replace(PAPER, score_gain=16),
    "with 12 epochs and no early stopping": replace(PAPER, epochs=12, patience=12),
    "with the message gain": replace(PAPER, message_gain=OURS.message_gain),
    "with the prediction gain": replace(PAPER, prediction_gain=OURS.prediction_gain),
    "with both gains (`joint`)": OURS,
}


def ending(document: xgame.Document) -> xgame.Document:
    start = xgame.word_spans(document.text)[-WORDS:][0, 0]
    return xgame.Document(document.text[start:], label=document.label)


def trial(model: Any, data: dict[str, list[xgame.Document]], joint: KeptJoint) -> dict[str, Any]:
    """Its own layperson's CSR, and how often that layperson follows a false prediction."""
    found = xgame.explain(model, data=data, explainers={"joint": joint}, k=joint.k)
    texts, queries = [each.text for each in found], [None] * len(found)
    true = [model.labels.index(each.prediction) for each in found]

    def conveyed(predictions: list[int]) -> float:
        guesses = joint.fitted.guesses(texts, queries, predictions)
        return 100 * mean(a == b for a, b in zip(guesses, predictions, strict=True))

    return {
        "documents": len(found),
        "words": mean(len(each.message) for each in found),
        "csr": conveyed(true),
        "false": conveyed([1 - each for each in true]),
        "epochs": [100 * each["score"] for each in joint.fitted.history],
    }


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("work", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--row", "numbers", multiple=True, type=click.IntRange(1, len(VARIANTS)))
def main(data: Path, work: Path, numbers: Sequence[int]) -> None:
    model = xgame.load_classifier(work / "imdb" / "seed0" / "softmax" / "model")
    splits = settings.SETTINGS["imdb"].read(data / "imdb")
    cut = {name: [*map(ending, splits[name])] for name in ("train", "validation")}
    path, rows = work / "joint-causes.json", []
    done = json.loads(path.read_text()) if path.exists() else {}
    for number, (name, joint) in enumerate(VARIANTS.items(), 1):
        if name not in done and (not numbers or number in numbers):
            done[name] = trial(model, cut, joint)
            write_file(path, json.dumps(done).encode())
        if name in done:
            figures = (f"{done[name][key]:.1f}" for key in ("words", "csr", "false"))
            rows.append([name, *figures, " ".join(f"{x:.0f}" for x in done[name]["epochs"])])
    heads = ["", "Words", "CSR", "CSR of a false prediction", "Held-out CSR after each epoch"]
    click.echo(tables.table("What the joint explainer needs", heads, rows))


if __name__ == "__main__":
    main()
