"""The state needed to resume training, in one safetensors file that is replaced atomically."""

import json
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from safetensors.torch import save as serialise
from torch import Tensor, nn

from xgame import XgameError
from xgame.toolkit import write_file

FORMAT = 1
"""The format version of a model's folder, including its checkpoint."""


def refuse_newer(path: Path, version: int) -> None:
    if version > FORMAT:
        raise XgameError(
            f"{path} has format {version}, and this xgame reads up to {FORMAT}. Upgrade xgame to "
            "open it."
        )


def write_tensors(path: Path, tensors: Mapping[str, Tensor], **notes: str) -> None:
    plain = {name: tensor.detach().cpu().clone().contiguous() for name, tensor in tensors.items()}
    write_file(path, serialise(plain, notes))


def save(
    path: Path,
    run: str,
    module: nn.Module,
    optimiser: torch.optim.Optimizer,
    best: Mapping[str, Tensor],
    history: Any,
) -> None:
    parts = {"now": module.state_dict(), "best": best} | optimiser.state_dict()["state"]
    tensors = {f"{part}/{key}": t for part, state in parts.items() for key, t in state.items()}
    write_tensors(path, tensors, format=str(FORMAT), run=run, history=json.dumps(history))


def notes_of(path: Path) -> dict[str, str]:
    try:
        with safe_open(path, "pt") as file:
            notes = file.metadata()
        refuse_newer(path, int(notes["format"]))
        return {name: notes[name] for name in ("run", "history")}
    except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise XgameError(
            f"{path} is damaged, or is not an xgame checkpoint. Delete it to start again, or "
            "choose another --out."
        ) from error


def restore(
    path: Path, module: nn.Module, optimiser: torch.optim.Optimizer
) -> tuple[dict[str, Tensor], Any]:
    """Restore the module and the optimiser. Returns the best weights and the history."""
    history = json.loads(notes_of(path)["history"])
    parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for name, tensor in load_file(path).items():
        part, _, key = name.partition("/")
        parts[part][key] = tensor.clone()
    module.load_state_dict(parts.pop("now"))
    best = parts.pop("best")
    moments = {int(index): state for index, state in parts.items()}
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
    return best, history
