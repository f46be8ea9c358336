"""The one training loop: early stopping, progress, and a checkpoint after each epoch."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from xgame import XgameError
from xgame.toolkit import progress
from xgame_models import _checkpoints
from xgame_models._examples import Examples, Record
from xgame_torch import seeded as seeded_globally


@dataclass(frozen=True)
class Schedule:
    """The settings of the optimiser, and when to stop."""

    epochs: int
    patience: int
    batch: int
    """The batch size."""
    lr: float
    decay: float = 0.0
    """The weight decay."""
    adamw: bool = True
    """Whether the optimiser is AdamW. Otherwise it is Adam."""
    clip: float | None = None
    """The norm to clip gradients to. None turns clipping off."""
    halve_after: int | None = None
    """Halve the learning rate after each run of this many epochs without a new best."""
    precision: str = "fp32"
    """The precision of the training steps. Weights and validation are always in fp32."""


@contextmanager
def seeded(*entropy: int) -> Iterator[np.random.Generator]:
    """Enable gradients and seed torch, and restore the caller's state afterwards."""
    generator = np.random.default_rng(entropy)
    with (
        seeded_globally(int(generator.integers(2**62))),
        torch.inference_mode(False),
        torch.enable_grad(),
    ):
        yield generator


@dataclass
class Trainer:
    """Trains a module. An epoch depends on the seed and its number, so resuming changes nothing."""

    module: nn.Module
    """The module to train, in place."""
    schedule: Schedule
    """The optimiser settings and the stopping rule."""
    loss: Callable[[Sequence[int], float], Tensor]
    """Computes the loss from a batch's indexes and the fraction of training that is done."""
    validate: Callable[[], Record]
    """Returns the validation metrics after an epoch. The highest "score" marks the best epoch."""
    title: str | None = None
    """The progress bar's title. None hides the bar."""
    checkpoint: tuple[Path, str] | None = None
    """The checkpoint file, and a description of the run that is stored in it."""

    def run(self, examples: Examples, indexes: Sequence[int], seed: int) -> list[Record]:
        """Leave the module with its best weights, and return every epoch's record."""
        schedule, weights = self.schedule, list(self.module.parameters())
        kind = torch.optim.AdamW if schedule.adamw else torch.optim.Adam
        optimiser = kind(weights, schedule.lr, weight_decay=schedule.decay, fused=True)
        best: dict[str, Tensor] = {}
        history: list[Record] = []
        if self.checkpoint and self.checkpoint[0].exists():
            best, history = _checkpoints.restore(self.checkpoint[0], self.module, optimiser)
        left, lowered = schedule.epochs - len(history), schedule.precision == "bf16"
        with progress(self.title, left) as advance:
            while len(history) < schedule.epochs and _stale(history) < schedule.patience:
                optimiser.param_groups[0]["lr"] = schedule.lr / 2 ** self._halvings(history)
                self.module.train()
                with seeded(seed, len(history)) as generator:
                    batches = examples.shuffled(indexes, schedule.batch, generator)
                    for step, batch in enumerate(batches):
                        done = (len(history) + step / len(batches)) / schedule.epochs
                        with torch.autocast(weights[0].device.type, torch.bfloat16, lowered):
                            loss = self.loss(batch, done)
                        self._step(optimiser, weights, loss)
                        advance(1 / len(batches))
                self.module.eval()
                with torch.no_grad():
                    history.append(self.validate())
                if _stale(history) == 0:
                    best = copy.deepcopy(self.module.state_dict())
                if self.checkpoint:
                    _checkpoints.save(*self.checkpoint, self.module, optimiser, best, history)
        self.module.load_state_dict(best)
        self.module.eval()
        return history

    def _halvings(self, history: Sequence[Record]) -> int:
        every = self.schedule.halve_after
        waits = (_stale(history[: end + 1]) for end in range(len(history)))
        return sum(wait > 0 and wait % every == 0 for wait in waits) if every else 0

    def _step(
        self, optimiser: torch.optim.Optimizer, weights: list[nn.Parameter], loss: Tensor
    ) -> None:
        if not loss.isfinite():
            raise XgameError(
                "Training diverged: the loss is not finite. Lower :lr=, and try again."
            )
        optimiser.zero_grad()
        loss.backward()
        if self.schedule.clip:
            nn.utils.clip_grad_norm_(weights, self.schedule.clip)
        optimiser.step()


def _stale(history: Sequence[Record]) -> int:
    """How many epochs have passed since the best."""
    return len(history) - 1 - int(np.argmax([each["score"] for each in history])) if history else 0
