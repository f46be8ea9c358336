"""How well a network does on held-out documents."""

from collections.abc import Sequence

import numpy as np
import torch
from sklearn.metrics import f1_score
from torch.nn.functional import cross_entropy

from xgame import notice
from xgame_models._examples import Examples, Record
from xgame_models._gates import HardKuma
from xgame_models._networks import Network
from xgame_models._rationalizers import PairRationalizer, Rationalizer
from xgame_models._texts import Ids


@torch.no_grad()
def measure(network: Network, examples: Examples, indexes: Sequence[int]) -> Record:
    """Accuracy, and the score by which an epoch is chosen: macro-F1, or a rationalizer's own."""
    gold, guessed, losses, opened, sizes = [], [], [], [], []
    for batch in examples.in_order(indexes):
        text, query, targets = examples.batch(batch)
        if isinstance(network, Rationalizer):
            logits, _, gates, mask = network.gated(text, query)
            opened += (gates > 0).flatten(1).sum(dim=1).tolist()
            sizes += mask.flatten(1).sum(dim=1).clamp(min=1).tolist()
        else:
            logits = network(text, query).logits
        gold += targets.tolist()
        guessed += logits.argmax(dim=1).tolist()
        losses += cross_entropy(logits, targets, reduction="none").tolist()
    record = {"accuracy": float(np.mean(np.equal(gold, guessed))), "loss": float(np.mean(losses))}
    if not isinstance(network, Rationalizer):
        return record | {"score": float(f1_score(gold, guessed, average="macro"))}
    rate = float(np.mean(np.divide(opened, sizes)))
    cost = network.gates.cost(float(np.mean(opened)), rate)
    if isinstance(network, PairRationalizer):
        score = record["accuracy"] - cost * isinstance(network.gates, HardKuma)
    else:
        score = -record["loss"] - cost
    return record | {"rate": rate, "empty": float(np.mean(np.equal(opened, 0))), "score": score}


def check_learning(targets: Ids, record: Record) -> None:
    """Warn if the model is no better than the majority-class baseline."""
    commonest = np.bincount(targets).max() / len(targets)
    if record["accuracy"] <= commonest < 1:
        notice(
            f"The model's validation accuracy is {record['accuracy']:.1%}, and always "
            f"predicting the majority class gets {commonest:.1%}. Train for more :epochs=, or "
            "on more data, before explaining it."
        )


def check_gates(network: Network, record: Record) -> None:
    """Warn if a rationalizer selects almost no words, or too many."""
    if not isinstance(network, Rationalizer):
        return
    rate, gates = record["rate"], network.gates
    fix = "Train for more :epochs=, or raise :pace=." if isinstance(gates, HardKuma) else None
    if rate < 0.002 or record["empty"] > 0.5:
        notice(
            f"Almost all of the rationalizer's gates are closed: in {record['empty']:.0%} of the "
            "documents it selects no word. Train for more :epochs=, or "
            + ("raise :rate=." if fix else "lower :sparsity=.")
        )
    elif rate > 0.98:
        notice(
            "Almost all of the rationalizer's gates are open, so its rationale is the whole text. "
            + (fix or "Raise :sparsity=.")
        )
    elif isinstance(gates, HardKuma) and rate > 1.5 * gates.target:
        notice(f"{rate:.0%} of the gates are open, against a target of {gates.target:.0%}. {fix}")
