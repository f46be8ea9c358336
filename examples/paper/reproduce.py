"""Trains the classifiers of Treviso and Martins (2020), explains them, and writes their tables.

    python examples/paper/reproduce.py DATA WORK --vectors spacy:en_core_web_lg

DATA holds the folders sst2, imdb, agnews, yelp and snli, each with train, validation and test
files. The models, the runs, tables.md and sweep.svg go into WORK. Run it again to resume after an
interruption. Several copies share the work. It needs the spacy package.
"""

import json
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import click
import further_tables
import highlights
import tables
from filelock import FileLock, Timeout
from kept_joint import KeptJoint
from settings import SETTINGS, Setting, capped

import xgame
from xgame.toolkit import write_file
from xgame_models import train

MODELS = ("softmax", "hypothesis", "entmax", "sparsemax", "bow", "hardkuma", "bernoulli")
PARTS = ("game", "fidelity", "sweep", "joint", "human")
SELECTIVE = "topk-attention,selective-attention"
EXPLAINERS = {
    "softmax": "erasure,topk-grad,topk-attention",
    "entmax": SELECTIVE,
    "sparsemax": SELECTIVE,
    "bernoulli": "rationale",
    "hardkuma": "rationale",
}
FIDELITY = "fidelity:documents=200"

Splits = dict[str, list[xgame.Document]]


@dataclass
class Job:
    """One classifier, and every evaluation of its explainers."""

    dataset: str
    setting: Setting
    splits: Splits
    seed: int
    model: str
    folder: Path
    vectors: str
    most_epochs: int | None

    def run(self, parts: Sequence[str]) -> None:
        setting = self.setting
        self.train()
        # Table 4 has five words on IMDB, where Table 3 has ten.
        study_k = min(5, setting.k)
        if self.model in EXPLAINERS and "game" in parts:
            ks = {setting.k, study_k} if self.dataset == "imdb" else {setting.k}
            self.evaluate_once("game", EXPLAINERS[self.model], ks, self.sample, f"csr,{FIDELITY}")
        if self.model != "softmax" or self.seed:
            return
        if "fidelity" in parts:
            self.evaluate_once(
                "fidelity", "topk-attention,leave-one-out", setting.k, self.sample, FIDELITY
            )
        if setting.sweep and "sweep" in parts:
            self.evaluate_once(
                "sweep", "topk-attention,topk-grad", setting.sweep, self.sample, "csr"
            )
        if setting.joint and "joint" in parts:
            self.evaluate_joint(study_k)
        if self.dataset == "snli" and "human" in parts:
            highlights.evaluate(self.splits, self.folder / "human")

    def train(self) -> None:
        splits = self.splits
        if self.model == "hypothesis":
            splits = {
                name: [xgame.Document(each.query, label=each.label) for each in documents]
                for name, documents in splits.items()
            }
        name, folder = self.setting.model_name(self.model, self.most_epochs), self.folder / "model"
        train(name, splits, folder, vectors=self.vectors, seed=self.seed)
        if self.dataset == "snli" and not (path := self.folder / "right.json").exists():
            model, test = xgame.load_classifier(folder), splits["test"]
            guesses = zip(model.predict(test).argmax(axis=1), test, strict=True)
            right = [model.labels[guess] == each.label for guess, each in guesses]
            premises = [each.text for each in self.splits["test"]]
            write_file(path, json.dumps({"right": right, "premises": premises}).encode())

    @cached_property
    def sample(self) -> Splits:
        """The test split, and what the laypeople learn from."""
        own, size = self.splits["train"], self.setting.layperson_documents
        some = random.Random(self.seed).sample(own, size) if size and size < len(own) else own
        return {"train": some, "test": self.splits["test"]}

    def evaluate_once(
        self, name: str, explainers: str, k: int | Iterable[int], data: Splits, metric: str
    ) -> None:
        if not (self.folder / name / "run.json").exists():
            self.evaluate(name, explainers, data, k=k, metric=metric)

    def evaluate(self, name: str, explainers: Any, data: Splits, **options: Any) -> xgame.Run:
        options |= {"seed": self.seed, "out": self.folder / name}
        if "csr" in options["metric"]:
            options["layperson"] = "bow"
        return xgame.evaluate(self.folder / "model", data, explainers, **options)

    def evaluate_joint(self, k: int) -> None:
        """Against a fresh layperson, and against its own as in the paper."""
        path = self.folder / "co-trained.json"
        if path.exists():
            return
        joint = KeptJoint(k=k, precision="bf16", **capped(self.setting.joint, self.most_epochs))
        explainers = {"joint": joint, "topk-attention": "topk-attention"}
        options = {"k": k, "metric": f"csr,{FIDELITY}", "cache": False}
        run = self.evaluate("joint", explainers, self.splits, **options)
        labels = run.to_dict()["classifier"]["labels"]
        scored = [each for each in run.documents() if each["fold"] is not None]
        texts, queries = ([each[key] for each in scored] for key in ("text", "query"))
        true = [labels.index(each["prediction"]) for each in scored]
        false = [(each + 1) % len(labels) for each in true]
        guesses = joint.fitted.guesses(texts, queries, true)
        misled = zip(joint.fitted.guesses(texts, queries, false), false, strict=True)
        found = {
            "guesses": [labels[guess] for guess in guesses],
            "false": sum(guess == shown for guess, shown in misled) / len(false),
            "history": joint.fitted.history,
        }
        write_file(path, json.dumps(found).encode())


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("work", type=click.Path(file_okay=False, path_type=Path))
@click.option("--vectors", default="spacy:en_core_web_lg", show_default=True)
@click.option("--dataset", "datasets", multiple=True, type=click.Choice(list(SETTINGS)))
@click.option("--model", "models", multiple=True, type=click.Choice(MODELS))
@click.option("--part", "parts", multiple=True, type=click.Choice(["train", *PARTS]))
@click.option("--seeds", default=1, show_default=True, type=click.IntRange(1))
@click.option("--most-epochs", type=click.IntRange(1), help="Train nothing for longer.")
@click.option("--limit", type=click.IntRange(1), help="Use a sample of each split.")
@click.option("--lessons", type=click.IntRange(10), help="Train laypeople on a sample this large.")
@click.option("--tables-only", is_flag=True, help="Write the tables from what has finished.")
def main(
    data: Path,
    work: Path,
    vectors: str,
    datasets: Sequence[str],
    models: Sequence[str],
    parts: Sequence[str],
    seeds: int,
    most_epochs: int | None,
    limit: int | None,
    lessons: int | None,
    tables_only: bool,
) -> None:
    for dataset in () if tables_only else datasets or SETTINGS:
        setting = SETTINGS[dataset]
        setting = replace(setting, layperson_documents=lessons or setting.layperson_documents)
        splits = setting.read(data / dataset, limit)
        for seed in range(seeds):
            for model in (m for m in models or MODELS if m != "hypothesis" or dataset == "snli"):
                folder = work / dataset / f"seed{seed}" / model
                folder.mkdir(parents=True, exist_ok=True)
                job = Job(dataset, setting, splits, seed, model, folder, vectors, most_epochs)
                try:
                    with FileLock(folder / ".lock", timeout=0):
                        job.run(parts or PARTS)
                except Timeout:
                    continue  # Another copy has it.
                except xgame.XgameError as error:
                    click.echo(f"{folder} is left out: {error}", err=True)
    tables.write(work, further_tables.of(work))
    click.echo(f"Wrote {work / 'tables.md'}")


if __name__ == "__main__":
    main()
