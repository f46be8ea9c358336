"""Trains the classifiers of Treviso and Martins (2020), plays the game, and writes their tables.

    python examples/paper/reproduce.py DATA WORK --vectors spacy:en_core_web_lg

DATA holds the folders sst2, imdb, agnews, yelp and snli, each with train, validation and test
files. The models, the runs, tables.md and sweep.svg go into WORK. The same command goes on where
it stopped, and several copies of it share the work. It needs the spacy and matplotlib packages.
"""

import json
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import click
import tables
from filelock import FileLock, Timeout

import xgame
from xgame_models import Joint, train


@dataclass(frozen=True)
class Setting:
    """The paper's settings for one dataset."""

    k: int
    batch: int
    sparsity: float
    rate: float
    seeds: int = 1
    sweep: tuple[int, ...] = ()
    """The k-sweep. The joint explainer is trained where there is one."""
    plain: dict = field(default_factory=dict)
    gated: dict = field(default_factory=dict)
    classes: tuple[str, ...] | None = None


SHORT = {"epochs": 5, "patience": 3}
STEPS = {"batch": 10}
"""On long reviews, gates need more steps than a few epochs of the paper's batches give."""
SETTINGS = {
    "sst2": Setting(5, 8, 0.01, 0.3, seeds=3, sweep=(1, 3, 5, 10)),
    "agnews": Setting(10, 16, 0.01, 0.3, plain=SHORT, classes=("World", "Business")),
    "snli": Setting(4, 64, 0.0003, 0.1, sweep=(1, 2, 4)),
    # The paper's batches of 128 and 256 suit its millions of reviews, and not a sample.
    "yelp": Setting(10, 16, 0.01, 0.3, plain=SHORT, gated=STEPS | {"lr": 1e-3, "epochs": 10}),
    "imdb": Setting(10, 16, 0.001, 0.1, sweep=(1, 3, 5, 10), gated=STEPS),
}
MODELS = ("softmax", "entmax", "sparsemax", "bow", "hardkuma", "bernoulli")
SELECTIVE = "topk-attention,selective-attention"
EXPLAINERS = {
    "softmax": "random:draws=10,erasure,topk-grad,topk-attention",
    "entmax": SELECTIVE,
    "sparsemax": SELECTIVE,
    "bernoulli": "rationale",
    "hardkuma": "rationale",
}


def model_name(model: str, setting: Setting, pairs: bool, most_epochs: int | None) -> str:
    if model in ("bernoulli", "hardkuma"):
        own = {"sparsity": setting.sparsity} if model == "bernoulli" else {"rate": setting.rate}
        name, options = model, own | setting.gated
        if most_epochs and most_epochs < 10:
            options["lr"] = 1e-3  # The paper's rate for its own short run, on Yelp.
    else:
        own = {} if model == "bow" else {"attention": model}
        name, options = "bow" if model == "bow" else "bilstm", own | setting.plain
        options["batch"] = setting.batch

    usual = options.get("epochs", 10 if name in ("bow", "bilstm") else 100 if pairs else 25)
    if most_epochs and usual > most_epochs:
        options["epochs"] = most_epochs
    return ":".join([name, *(f"{key}={value}" for key, value in options.items())])


class KeptJoint(Joint):
    """Keeps the fitted explainer, so that its co-trained layperson can be scored too."""

    def fit(self, batch: xgame.Batch) -> Joint:
        self.fitted = super().fit(batch)
        return self.fitted


@dataclass
class Job:
    """One classifier, and every game that is played on it."""

    dataset: str
    seed: int
    model: str
    source: Path
    folder: Path
    vectors: str
    most_epochs: int | None
    limit: int | None
    lessons: int | None

    @property
    def epochs(self) -> int:
        """For the layperson of pairs, and for the joint explainer."""
        return min(self.most_epochs or 10, 10)

    def run(self) -> None:
        setting = SETTINGS[self.dataset]
        splits = xgame.read_data(self.source, limit=self.limit).splits
        self.data = {
            name: [d for d in split.documents if not setting.classes or d.label in setting.classes]
            for name, split in splits.items()
        }
        name = model_name(self.model, setting, self.dataset == "snli", self.most_epochs)
        train(name, self.data, self.folder / "model", vectors=self.vectors, seed=self.seed)
        if self.lessons and self.lessons < len(self.data["train"]):
            self.data["train"] = random.Random(self.seed).sample(self.data["train"], self.lessons)
        # Table 4 has five words on IMDB, where Table 3 has ten.
        study_k = min(5, setting.k)
        ks = {setting.k, study_k} if self.dataset == "imdb" else {setting.k}
        if self.model in EXPLAINERS:
            self.play("game", EXPLAINERS[self.model], ks)
        if self.model == "softmax" and self.seed == 0 and setting.sweep:
            self.play("sweep", "topk-attention,topk-grad", setting.sweep)
            self.play_joint(study_k)
            if self.dataset == "snli":
                self.play("human", "human", setting.k)

    def play(
        self,
        name: str,
        explainers: str | dict[str, Joint],
        k: int | Iterable[int],
        again: bool = False,
    ) -> xgame.Run:
        out = self.folder / name
        if (out / "run.json").exists() and not again:
            return xgame.load(out)
        paper = f"paper:vectors={self.vectors}:epochs={self.epochs}"
        layperson = paper if self.dataset == "snli" else "bow"
        options = {"k": k, "layperson": layperson, "seed": self.seed, "out": out}
        options["audit"] = name == "joint"
        return xgame.evaluate(self.folder / "model", self.data, explainers, **options)

    def play_joint(self, k: int) -> None:
        """Against a fresh layperson, and against its own as in the paper."""
        path = self.folder / "co-trained.json"
        if path.exists():
            return
        joint = KeptJoint(k=k, epochs=self.epochs)
        run = self.play("joint", {"joint": joint}, k, again=True)
        labels = run.to_dict()["classifier"]["labels"]
        scored = [each for each in run.documents() if each["fold"] is not None]
        guesses = joint.fitted.guesses(
            [each["text"] for each in scored],
            [each["query"] for each in scored],
            [labels.index(each["prediction"]) for each in scored],
        )
        aside = path.with_suffix(".writing")
        aside.write_text(json.dumps([labels[guess] for guess in guesses]))
        aside.replace(path)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("work", type=click.Path(file_okay=False, path_type=Path))
@click.option("--vectors", default="spacy:en_core_web_lg", show_default=True)
@click.option("--dataset", "datasets", multiple=True, type=click.Choice(list(SETTINGS)))
@click.option("--model", "models", multiple=True, type=click.Choice(MODELS))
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
    most_epochs: int | None,
    limit: int | None,
    lessons: int | None,
    tables_only: bool,
) -> None:
    for dataset in () if tables_only else datasets or SETTINGS:
        for seed in range(SETTINGS[dataset].seeds):
            for model in models or MODELS:
                folder = work / dataset / f"seed{seed}" / model
                folder.mkdir(parents=True, exist_ok=True)
                sizes = most_epochs, limit, lessons
                job = Job(dataset, seed, model, data / dataset, folder, vectors, *sizes)
                try:
                    with FileLock(folder / ".lock", timeout=0):
                        job.run()
                except Timeout:
                    continue  # Another copy has it.
                except xgame.XgameError as error:
                    click.echo(f"{folder} is left out: {error}", err=True)
    tables.write(work, {name: setting.k for name, setting in SETTINGS.items()})
    click.echo(f"Wrote {work / 'tables.md'}")


if __name__ == "__main__":
    main()
