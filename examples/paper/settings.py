"""What reproduce.py reads and trains for each dataset. It is sized for one processor core."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import xgame

GATED = ("bernoulli", "hardkuma")


@dataclass(frozen=True)
class Setting:
    """k, ``sparsity`` and ``rate`` are the paper's, unless a comment says otherwise."""

    k: int
    sparsity: float
    rate: float
    plain: dict[str, Any]
    """The options of the bag of words and the attention models."""
    gated: dict[str, Any]
    """Those of the rationalizers."""
    bernoulli: dict[str, Any] = field(default_factory=lambda: {"samples": 2})
    """Beside ``gated``."""
    briefer: dict[str, Any] = field(default_factory=dict)
    """In place of some of ``plain``, for the models without softmax."""
    joint: dict[str, Any] = field(default_factory=dict)
    """Those of the joint explainer, where it is trained."""
    sweep: tuple[int, ...] = ()
    classes: tuple[str, ...] | None = None
    longest: int | None = None
    """Texts of more words are left out of every split."""
    layperson_documents: int | None = None
    """The laypeople of Table 3 and of the sweep learn from a sample this large."""

    def read(self, source: Path, limit: int | None = None) -> dict[str, list[xgame.Document]]:
        def kept(each: xgame.Document) -> bool:
            short = not self.longest or len(xgame.split_words(each.text)) <= self.longest
            return short and (not self.classes or each.label in self.classes)

        splits = xgame.read_data(source, limit=limit).splits
        return {name: [*filter(kept, split.documents)] for name, split in splits.items()}

    def model_name(self, model: str, most_epochs: int | None) -> str:
        """What ``xgame train --model`` takes."""
        if model in GATED:
            own = {"sparsity": self.sparsity} if model == "bernoulli" else {"rate": self.rate}
            name, options = model, own | self.gated
            if model == "bernoulli":
                options |= self.bernoulli
        elif model == "bow":
            name, options = model, self.plain | self.briefer
        elif model in ("softmax", "hypothesis"):
            name, options = "bilstm", {"attention": "softmax"} | self.plain
        else:
            name, options = "bilstm", {"attention": model} | self.plain | self.briefer
        options = capped(options, most_epochs) | {"precision": "bf16"}
        return ":".join([name, *(f"{key}={value}" for key, value in options.items())])


def capped(options: dict[str, Any], most_epochs: int | None) -> dict[str, Any]:
    return options | {"epochs": min(options["epochs"], most_epochs or options["epochs"])}


SETTINGS = {
    "sst2": Setting(
        k=5,
        sparsity=0.01,
        rate=0.3,
        plain={"batch": 16, "epochs": 10, "patience": 3},
        gated={"lr": 1e-3, "epochs": 6},
        sweep=(1, 3, 5, 10),
    ),
    "agnews": Setting(
        k=10,
        sparsity=0.01,
        rate=0.3,
        plain={"batch": 16, "epochs": 2},
        gated={"lr": 1e-3, "epochs": 2},
        classes=("World", "Business"),
        layperson_documents=5000,
    ),
    "snli": Setting(
        k=4,
        sparsity=0.0003,
        rate=0.1,
        plain={"batch": 64, "epochs": 30, "patience": 3},
        gated={"lr": 1e-3, "epochs": 3},
        bernoulli={},
        briefer={"patience": 2},
        joint={"epochs": 3},
        sweep=(1, 2, 4),
        layperson_documents=8000,
    ),
    "yelp": Setting(
        k=10,
        sparsity=0.005,  # Half the paper's.
        rate=0.3,
        plain={"batch": 16, "epochs": 3},
        gated={"batch": 16, "lr": 1e-3, "epochs": 6},
        bernoulli={"samples": 2, "epochs": 4},
        longest=100,
    ),
    "imdb": Setting(
        k=10,
        sparsity=0.001,
        rate=0.1,
        plain={"batch": 16, "epochs": 4, "patience": 2},
        gated={"batch": 16, "lr": 1e-3, "epochs": 2},
        briefer={"epochs": 2},
        joint={"epochs": 4},
        sweep=(1, 3, 5, 10),
        longest=200,
        layperson_documents=4000,
    ),
}
