"""One call of `train`, and the steps of it that every kind of model shares."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import torch
from torch import nn

from xgame import Document
from xgame_models import _folder
from xgame_models._folder import Card
from xgame_models.plugin import CHECKPOINT


@dataclass(frozen=True)
class TrainingJob:
    """The arguments of `xgame_models.train`. The folder is locked already."""

    model: str
    """The ``--model`` spec, with its options."""
    data: Any
    """The training data, in any form that `xgame.read_data` takes."""
    folder: Path
    """The output folder."""
    vectors: str
    """The source of the word vectors, as ``--vectors`` takes it."""
    seed: int
    device: torch.device
    overwrite: bool
    """Whether another trained model in the folder may be replaced."""
    options: dict[str, Any]
    """How to read the data."""

    @property
    def checkpoint(self) -> Path:
        """The path of the checkpoint file in the folder."""
        return self.folder / CHECKPOINT

    def new_card(self, documents: Iterable[Document], **details: Any) -> Card:
        """The metadata that identifies this training run: the model, the seed and ``details``."""
        return {"model": self.model, "seed": self.seed, **details} | _folder.splitting(documents)

    def claim(self, card: Card) -> Card | None:
        """The saved card if this training has finished. A folder with another model is refused."""
        return _folder.claim(self.folder, card, self.overwrite)

    def dataset(self, options: dict[str, Any]) -> dict[str, Any]:
        """For the card: how to read the data again, with these options."""
        return _folder.remembered(self.data, options)

    def save(self, network: nn.Module, card: Card) -> Card:
        """Write the weights and the card, and return the card as it is saved."""
        return _folder.save(self.folder, network, card)


@runtime_checkable
class CustomTraining(Protocol):
    """A recipe with its own training procedure, for a model that is not a classifier."""

    def train(self, job: TrainingJob) -> dict[str, Any]:
        """Fill the folder, and return what ``xgame train --json`` prints."""
