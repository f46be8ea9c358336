"""Each word's features, from one forward and backward pass. They are part of the file's format."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from xgame import Batch

Floats = NDArray[np.float64]

_OPTIONAL = ("layer-attributions", "attention-statistics", "attention")


@dataclass(frozen=True)
class Features:
    """``[words, features]`` arrays. Each column has unit length over the document's words."""

    signed: Floats
    """They change their sign with the class that is explained."""
    by_head: Floats
    """Signed too. A layer's heads have unit length together."""
    unsigned: Floats
    side: float = 1.0
    """-1 where the class to explain is not the likeliest."""

    @property
    def for_effect(self) -> Floats:
        return np.hstack([self.signed, self.by_head, self.side * self.unsigned])

    def for_size(self, effects: Floats) -> Floats:
        return np.column_stack([abs(self.signed), self.unsigned, abs(effects)])

    def packed(self) -> Floats:
        parts = self.signed, self.by_head, self.unsigned
        widths = [each.shape[1] for each in parts]
        return np.concatenate([[self.side, *widths], np.hstack(parts).ravel()])

    @classmethod
    def unpacked(cls, numbers: Floats) -> "Features":
        ends = numbers[1:4].astype(int).cumsum()
        signed, by_head, unsigned = np.hsplit(numbers[4:].reshape(-1, ends[-1]), ends[:-1])
        return cls(signed, by_head, unsigned, float(numbers[0]))


def usable_needs(batch: Batch) -> tuple[str, ...]:
    """The capabilities that the model offers, and has the memory for on these documents."""
    longest, needs = max(len(each.ids) for each in batch.tokens), ["gradients"]
    most_tokens = getattr(batch.classifier, "most_tokens", None) or (lambda _: None)
    for need in filter(batch.offers, _OPTIONAL):
        fits = longest <= (most_tokens([*needs, need]) or longest)
        if fits and "attention-statistics" not in needs:  # Those replace plain attention.
            needs.append(need)
    return tuple(needs)


def features(batch: Batch, needs: Collection[str]) -> Iterator[Features]:
    pairs = zip(batch.embeddings(), batch.gradients(), strict=True)
    first = [((e * g).sum(axis=1), np.linalg.norm(g, axis=1)) for e, g in pairs]
    likeliest = batch.probabilities.argmax(axis=1) == batch.predictions
    for i, shares in enumerate(batch.alignments):
        words = shares.toarray()
        signed, unsigned = ([each[None] @ words] for each in first[i])
        unsigned.append(np.ones((1, words.shape[1])))
        by_head = np.zeros((0, words.shape[1]))
        if "layer-attributions" in needs:
            norms, pooled = batch.layer_statistics()[i].swapaxes(0, 1) @ words
            signed += [batch.layer_attributions()[i] @ words, pooled]
            unsigned.append(norms)
        if "attention-statistics" in needs:
            *effects, received, most = batch.attention_statistics()[i].swapaxes(0, 1) @ words
            knockout, exact, _, _, gradient = effects
            signed += [each.sum(axis=1) for each in effects]
            unsigned += [each.sum(axis=1) for each in (abs(knockout), received, most)]
            by_head = _normalised(np.concatenate([exact, gradient]), (1, 2)).reshape(
                -1, words.shape[1]
            )
        if "attention" in needs:
            unsigned.append(batch.attention()[i].mean(axis=1) @ words)
        side = 1.0 if likeliest[i] or not batch.offers("classes") else -1.0
        columns = [np.vstack([*map(_normalised, each)]).T for each in (signed, unsigned)]
        yield Features(columns[0], by_head.T, columns[1], side)


def _normalised(values: Floats, axis: int | tuple[int, int] = 1) -> Floats:
    """A layer whose values are 0 but for rounding, as the last one's may be, stays near 0."""
    lengths = np.linalg.norm(values, axis=axis, keepdims=True)
    return np.asarray(values / lengths.clip(min=max(1e-20, 1e-3 * lengths.max())))
