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
from xgame_attention._distances import entropy, jsd, tvd
from xgame_attention._sites import Site
from xgame_torch import log_odds

Floats = NDArray[np.float64]

PERMUTATIONS = 100
ADVERSARIES, STEPS, PENALTY = 5, 500, 500
_AT_ONCE = 10


def leave_one_out(batch: Batch) -> list[Floats]:
    """The TVD of the output when each word is deleted."""
    copies = batch.logits_without([np.eye(len(words), dtype=bool) for words in batch.words])
    pairs = zip(copies, batch.probabilities, strict=True)
    return [np.abs(softmax(logits, axis=1) - whole).sum(axis=1) / 2 for logits, whole in pairs]


def gradient(site: Site) -> list[Floats]:
    """``|e . gradient|`` with the attention held constant.

    The log-odds stand in for the probability: they rank the words alike, and do not saturate.
    """
    classifier: Any = site.batch.classifier
    with torch.enable_grad():
        embeddings = classifier.embed(site.batch.tokens).detach().requires_grad_()
        odds = log_odds(
            site.steering.rerun(site.steering.weights, embeddings), site.batch.predictions
        )
        (found,) = torch.autograd.grad(odds.sum(), embeddings)
    products = (embeddings.detach() * found).sum(-1).tolist()
    return [np.abs(each) for each in site.batch.to_words(products)]


def permutation(site: Site) -> list[float]:
    """The median TVD of the output when attention is shuffled, alike in each head."""
    count, _, width = site.weights.shape
    orders = np.tile(np.arange(width), (count, PERMUTATIONS, 1))
    for order, movable, generator in zip(
        orders, site.movable.cpu().numpy(), site.batch.generators, strict=True
    ):
        order[:, movable] = generator.permuted(order[:, movable], axis=1)
    changes = []
    for some in torch.tensor(orders, device=site.weights.device).split(_AT_ONCE, dim=1):
        shuffled = site.weights[:, None].take_along_dim(some[:, :, None], dim=3)
        changes.append(tvd(site.replay(shuffled), site.probabilities))
    return list(np.median(torch.cat(changes, dim=1).tolist(), axis=1).tolist())


def adversary(site: Site, epsilon: float) -> list[dict[str, Any]]:
    """For each document, the attention furthest from its own that keeps the output within eps.

    The whole model then checks each once more. Where none is left, the JSD is 0.
    """
    weights = _search(site, epsilon)
    answer = site.steering.rerun(weights.to(site.steering.weights), None)
    changes = tvd(answer.cpu().double().softmax(-1), torch.tensor(site.batch.probabilities))
    own, other = (
        site.over_words(each[:, None])[:, 0].cpu().double() for each in (site.weights, weights)
    )
    found: list[dict[str, Any]] = []
    rows = zip(jsd(own, other).tolist(), changes.tolist(), other, site.batch.words, strict=True)
    for distance, change, shares, words in rows:
        if distance > 0 and change <= epsilon:
            found.append({"jsd": distance, "tvd": change, "weights": shares[: len(words)].tolist()})
        else:
            found.append({"jsd": 0.0, "tvd": None, "weights": None})
    return found


def _search(site: Site, epsilon: float) -> Tensor:
    """Gradient ascent on the paper's objective. It keeps the best that any step found."""
    logits = _start(site).requires_grad_()
    optimiser = torch.optim.Adam([logits], lr=0.01, amsgrad=True, maximize=True, fused=True)
    barred = torch.where(site.movable, 0.0, -1e4)[:, None, None]
    own, rows = site.over_words(site.weights[:, None]), torch.arange(len(logits))
    # Each row averages two of [own, adversaries...]: own with each, and then every two of those.
    pairs = torch.tensor(list(combinations(range(ADVERSARIES + 1), 2)))
    mixing = torch.zeros(len(pairs), ADVERSARIES + 1).scatter(1, pairs, 0.5).to(own)
    best, furthest = site.weights, own.new_zeros(len(logits))
    for _ in range(STEPS):
        with torch.enable_grad():
            weights = site.spread((logits + barred).softmax(-1))
            everyone = torch.cat([own, site.over_words(weights)], dim=1)
            distances = entropy(mixing @ everyone) - entropy(everyone) @ mixing.T
            away, apart = distances[:, :ADVERSARIES], distances[:, ADVERSARIES:]
            changes = tvd(site.replay(weights), site.probabilities)
            gain = away.sum() + apart.sum() / (ADVERSARIES * (ADVERSARIES - 1))
            (logits.grad,) = torch.autograd.grad(
                gain - PENALTY * (changes - epsilon).relu().sum(), logits
            )
        # The margin is for the rounding by which the whole model differs.
        distance, which = (away.detach() * (changes <= 0.995 * epsilon)).max(dim=1)
        best = torch.where(
            (distance > furthest)[:, None, None], weights.detach()[rows, which], best
        )
        furthest = torch.maximum(furthest, distance)
        optimiser.step()
    return best


def _start(site: Site) -> Tensor:
    count, heads, width = site.weights.shape
    logits = np.zeros((count, ADVERSARIES, heads, width), dtype=np.float32)
    generators: Sequence[np.random.Generator] = site.batch.generators
    for row, movable, generator in zip(logits, site.movable.cpu().numpy(), generators, strict=True):
        # The heads start alike, or their mean would start flat.
        row[..., movable] = generator.normal(0, 3, (ADVERSARIES, 1, movable.sum()))
    return torch.tensor(logits, device=site.weights.device)
