"""The three experiments of Jain and Wallace (2019), on one batch."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import softmax
from torch import Tensor

from xgame import Batch
from xgame_attention._layer import AttentionLayer
from xgame_torch import log_odds
from xgame_torch.distances import entropy, jsd, tvd

Floats = NDArray[np.float64]

PERMUTATIONS = 100
ADVERSARIES, STEPS, PENALTY = 5, 500, 500
_AT_ONCE = 10


def leave_one_out(batch: Batch) -> list[Floats]:
    """The TVD of the output when each word is deleted."""
    copies = batch.logits_without([np.eye(len(words), dtype=bool) for words in batch.words])
    pairs = zip(copies, batch.probabilities, strict=True)
    return [np.abs(softmax(logits, axis=1) - whole).sum(axis=1) / 2 for logits, whole in pairs]


def gradient(layer: AttentionLayer) -> list[Floats]:
    """``|e . gradient|`` with the attention held constant.

    The log-odds replace the probability: they rank the words alike, and do not saturate.
    """
    classifier: Any = layer.batch.classifier
    with torch.enable_grad():
        embeddings = classifier.embed(layer.batch.tokens).detach().requires_grad_()
        odds = log_odds(
            layer.steering.rerun(layer.steering.weights, embeddings), layer.batch.predictions
        )
        (found,) = torch.autograd.grad(odds.sum(), embeddings)
    products = (embeddings.detach() * found).sum(-1).tolist()
    return [np.abs(each) for each in layer.batch.to_words(products)]


def permutation(layer: AttentionLayer) -> list[float]:
    """The median TVD of the output when attention is shuffled, alike in each head."""
    count, _, width = layer.weights.shape
    orders = np.tile(np.arange(width), (count, PERMUTATIONS, 1))
    for order, movable, generator in zip(
        orders, layer.movable.cpu().numpy(), layer.batch.generators, strict=True
    ):
        order[:, movable] = generator.permuted(order[:, movable], axis=1)
    changes = []
    for some in torch.tensor(orders, device=layer.weights.device).split(_AT_ONCE, dim=1):
        shuffled = layer.weights[:, None].take_along_dim(some[:, :, None], dim=3)
        changes.append(tvd(layer.replay(shuffled), layer.probabilities))
    return list(np.median(torch.cat(changes, dim=1).tolist(), axis=1).tolist())


def adversary(layer: AttentionLayer, epsilon: float) -> list[dict[str, Any]]:
    """For each document, the attention furthest from its own that keeps the output within eps.

    Each is verified with a full forward pass. Where none is found or it fails, the JSD is 0.
    """
    weights = _search(layer, epsilon)
    answer = layer.steering.rerun(weights.to(layer.steering.weights), None)
    changes = tvd(answer.cpu().double().softmax(-1), torch.tensor(layer.batch.probabilities))
    own, other = (
        layer.over_words(each[:, None])[:, 0].cpu().double() for each in (layer.weights, weights)
    )
    found: list[dict[str, Any]] = []
    rows = zip(jsd(own, other).tolist(), changes.tolist(), other, layer.batch.words, strict=True)
    for distance, change, shares, words in rows:
        if distance > 0 and change <= epsilon:
            found.append({"jsd": distance, "tvd": change, "weights": shares[: len(words)].tolist()})
        else:
            found.append({"jsd": 0.0, "tvd": None, "weights": None})
    return found


def _search(layer: AttentionLayer, epsilon: float) -> Tensor:
    """Gradient ascent on the paper's objective. It keeps the best that any step found."""
    logits = _initial_logits(layer).requires_grad_()
    optimiser = torch.optim.Adam([logits], lr=0.01, amsgrad=True, maximize=True, fused=True)
    mask = torch.where(layer.movable, 0.0, -1e4)[:, None, None]
    own, rows = layer.over_words(layer.weights[:, None]), torch.arange(len(logits))
    # Each row averages two of [own, adversaries...]: own with each, and then every two of those.
    pairs = torch.tensor(list(combinations(range(ADVERSARIES + 1), 2)))
    mixing = torch.zeros(len(pairs), ADVERSARIES + 1).scatter(1, pairs, 0.5).to(own)
    best, furthest = layer.weights, own.new_zeros(len(logits))
    for _ in range(STEPS):
        with torch.enable_grad():
            weights = layer.spread((logits + mask).softmax(-1))
            distributions = torch.cat([own, layer.over_words(weights)], dim=1)
            distances = entropy(mixing @ distributions) - entropy(distributions) @ mixing.T
            from_own, pairwise = distances[:, :ADVERSARIES], distances[:, ADVERSARIES:]
            changes = tvd(layer.replay(weights), layer.probabilities)
            gain = from_own.sum() + pairwise.sum() / (ADVERSARIES * (ADVERSARIES - 1))
            (logits.grad,) = torch.autograd.grad(
                gain - PENALTY * (changes - epsilon).relu().sum(), logits
            )
        # The margin allows for rounding differences in the full forward pass.
        distance, which = (from_own.detach() * (changes <= 0.995 * epsilon)).max(dim=1)
        best = torch.where(
            (distance > furthest)[:, None, None], weights.detach()[rows, which], best
        )
        furthest = torch.maximum(furthest, distance)
        optimiser.step()
    return best


def _initial_logits(layer: AttentionLayer) -> Tensor:
    count, heads, width = layer.weights.shape
    logits = np.zeros((count, ADVERSARIES, heads, width), dtype=np.float32)
    generators: Sequence[np.random.Generator] = layer.batch.generators
    for row, movable, generator in zip(
        logits, layer.movable.cpu().numpy(), generators, strict=True
    ):
        # All heads get the same start, or their mean would be nearly uniform.
        row[..., movable] = generator.normal(0, 3, (ADVERSARIES, 1, movable.sum()))
    return torch.tensor(logits, device=layer.weights.device)
