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
    data: Any
    folder: Path
    vectors: str
    seed: int
    device: torch.device
    overwrite: bool
    options: dict[str, Any]
    """How to read the data."""

    @property
    def checkpoint(self) -> Path:
        return self.folder / CHECKPOINT

    def new_card(self, documents: Iterable[Document], **details: Any) -> Card:
        """What tells this training from another: the model, the seed and these JSON values."""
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
    """A recipe that is no classifier of labelled documents trains itself."""

    def train(self, job: TrainingJob) -> dict[str, Any]:
        """Fill the folder, and return what ``xgame train --json`` prints."""
