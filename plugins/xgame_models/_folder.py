"""A trained model's folder: its weights as safetensors, and its metadata (the card) as JSON."""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.torch import load as deserialise
from torch import nn

from xgame import ClassifierOptions, Document, UsageError, XgameError, notice, split_words
from xgame.toolkit import write_file
from xgame_models import _checkpoints, _copies
from xgame_models._checkpoints import write_tensors
from xgame_models._classifier import TrainedClassifier
from xgame_models._recipes import Shape, recipe_for
from xgame_models._texts import Vocabulary
from xgame_models._vectors import open_vectors, pinned
from xgame_models.plugin import CARD, CHECKPOINT
from xgame_torch import choose_device

WEIGHTS = "weights.safetensors"

Card = dict[str, Any]


def sample_vectors(source: str | None, words: list[str]) -> dict[str, list[float]]:
    """The start of these words' vectors, to detect later whether the source has changed."""
    if source is None:
        return {}
    return dict(zip(words, open_vectors(source).lookup(words)[:, :4].tolist(), strict=True))


def save(folder: Path, network: nn.Module, card: Card) -> Card:
    """Write the weights, then the card that makes the folder a model."""
    write_tensors(folder / WEIGHTS, network.state_dict())
    card = {
        "format": _checkpoints.FORMAT,
        **card,
        "weights": _hash((folder / WEIGHTS).read_bytes()),
    }
    write_file(folder / CARD, json.dumps(card, indent=1).encode())
    (folder / CHECKPOINT).unlink(missing_ok=True)
    return card


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def remembered(data: Any, options: dict[str, Any]) -> dict[str, Any]:
    """How to read the dataset again; no source if it was a value in memory."""
    source = pinned(os.fspath(data)) if isinstance(data, str | os.PathLike) else None
    kept = {k: v for k, v in options.items() if v not in (None, ()) and k != "limit"}
    return {"source": source, "options": kept}


def splitting(documents: Iterable[Document]) -> Card:
    """The card's "dictionary", if the data has a script without spaces between words.

    A model without that key reads such scripts letter by letter, as release 0.1 trained them.
    """
    texts = (t for each in documents for t in (each.text, each.query) if t and not t.isascii())
    matters = any(split_words(text) != split_words(text, dictionary=False) for text in texts)
    return {"dictionary": True} if matters else {}


def claim(folder: Path, run: Card, overwrite: bool) -> Card | None:
    """The card, if this training run has finished in the folder. Any other model is refused.

    With ``overwrite``, another finished model stays usable until this one is saved.
    """
    if folder.exists() and not folder.is_dir():
        raise XgameError(f"{folder} is a file. Choose a folder for --out.")
    checkpoint = folder / CHECKPOINT
    finished = read_card(folder) if (folder / CARD).exists() else None
    if finished is not None and not _changed(finished, run):
        notice(f"{folder} is already trained.")
        return finished
    begun = json.loads(_checkpoints.notes_of(checkpoint)["run"]) if checkpoint.exists() else None
    if finished is begun is None and any((folder / n).exists() for n in (WEIGHTS, "config.json")):
        raise XgameError(
            f"{folder} holds a different model, which is not from 'xgame train'. Choose another "
            "--out."
        )
    for stored in (finished, begun):
        if stored is not None and not overwrite and (changed := _changed(stored, run)):
            raise XgameError(
                f"{folder} holds a different model (it differs in: {', '.join(changed)}). Choose "
                "another --out, or add --overwrite."
            )
    if begun is not None and _changed(begun, run):
        checkpoint.unlink()
    elif begun is not None:
        notice(f"Resuming from the checkpoint in {folder}.")
    return None


def _changed(stored: Card, run: Card) -> list[str]:
    """The keys that differ. Vectors are compared by content if copied, and otherwise by source."""
    own = "vectors_copy" if stored.get("vectors_copy") else "vectors"
    return [
        key
        for key in run
        if key != "vectors_copy"
        and stored.get(compared := own if key == "vectors" else key) != run.get(compared)
    ]


def _damaged(path: Path) -> XgameError:
    return XgameError(f"{path} is missing or damaged. Copy it again, or retrain the model.")


def read_card(folder: Path) -> Card:
    """The JSON values that describe the model in a folder."""
    if not (folder / CARD).exists() and (folder / CHECKPOINT).exists():
        raise XgameError(
            f"The training in {folder} has not finished. Run the same 'xgame train' again: it "
            "resumes from its last epoch."
        )
    try:
        card: Card = json.loads((folder / CARD).read_bytes())
        _checkpoints.refuse_newer(folder, card["format"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise _damaged(folder / CARD) from error
    return card


def load(source: str | Path, options: ClassifierOptions) -> TrainedClassifier:
    folder = Path(source)
    card = read_card(folder)
    if "targets" in card:
        raise UsageError(f"{folder} holds a translator. Use 'xgame translation --model'.")
    card["vectors"] = _copies.nearest(card["vectors"], folder, card.get("vectors_copy"))
    vocabulary = Vocabulary(_vectors(folder, card), card["words"])
    shape = Shape(len(card["labels"]), vocabulary.width, len(vocabulary), card["pairs"])
    network = recipe_for(card["model"]).network(shape)
    restore(network, folder, card, options.device)
    card["labels"] = options.renamed(card["labels"], str(folder))
    return TrainedClassifier(network, vocabulary, card, options.query_first)


def restore(network: nn.Module, folder: Path, card: Card, device: str | None) -> None:
    """Load the folder's weights into the network, and move it to the device."""
    try:
        content = (folder / WEIGHTS).read_bytes()
        if _hash(content) != card["weights"]:
            raise _damaged(folder / WEIGHTS)
        network.load_state_dict(deserialise(content))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise _damaged(folder / WEIGHTS) from error
    network.to(choose_device(device)).eval()


def _vectors(folder: Path, card: Card) -> Any:
    """The vectors that the model was trained with. Any others would give wrong answers."""
    source, then = card["vectors"], card["vector_sample"]
    fix = f'If they have moved, set "vectors" in {folder / CARD}.'
    try:
        now = sample_vectors(source, list(then))
    except XgameError as error:
        raise XgameError(
            f"{folder} needs the vectors it was trained with. {error} {fix}"
        ) from error
    if any(len(now[w]) != len(then[w]) or not np.allclose(now[w], then[w], 0, 1e-3) for w in then):
        raise XgameError(
            f"The vectors {source} are not those that {folder} was trained with. {fix}"
        )
    return source and open_vectors(source)
