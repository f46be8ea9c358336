"""Decides which documents are scored, and which train the layperson that scores them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from xgame._base.documents import Document, content_hash, duplicate_key, normalised
from xgame._base.errors import TooFew, excerpt
from xgame._base.feedback import notice
from xgame._data.dataset import FEWEST, Dataset, choose_splits
from xgame._data.duplicates import alike_share, originals, without_links
from xgame._data.sampling import sample

Indexes = NDArray[np.intp]

FOLDS = 5
TRAIN = -1
"""The fold of a document that only trains laypeople."""
_MANY_ALIKE = 0.25


@dataclass(frozen=True)
class Layout:
    """The documents of a run: the scored ones first, then any that only train."""

    documents: list[Document]
    scored: int
    splits: list[str]
    """The names of the splits in use: the scored one, then any training one."""
    seed: int
    overlap: int = 0
    """How many scored documents occurred in the train split too."""
    _originals: Mapping[str, str] = field(default_factory=dict, repr=False)
    """What each normalised text shares with its near-duplicates."""

    @classmethod
    def of(cls, dataset: Dataset, seed: int, size: int | None = None) -> "Layout":
        """The layout of a dataset, or of a sample of each split. Too few documents are refused."""
        splits = {name: sample(each.documents, size, seed) for name, each in dataset.splits.items()}
        return lay_out(splits, seed)

    def keeping(self, indexes: Sequence[int]) -> "Layout":
        """The layout of some of its documents, in their order. Too few are refused."""
        documents = [self.documents[i] for i in indexes]
        scored = sum(i < self.scored for i in indexes)
        _enough(documents[:scored], "What the model answered", self._originals)
        if self.training:
            _enough(documents[scored:], "What it answered of the train split", self._originals)
        return replace(self, documents=documents, scored=scored)

    @property
    def training(self) -> int:
        """How many documents only train: none under cross-fitting."""
        return len(self.documents) - self.scored

    @cached_property
    def groups(self) -> Indexes:
        """A number per document, shared by those with nearly the same text or the same group."""
        return group_numbers(self.documents, self.seed, self._originals)

    @property
    def noise(self) -> float:
        """The factor on a variance, because the layperson is itself trained on a sample.

        With splits, its noise matters more as the training split is the smaller. Under
        cross-fitting each document also trains the others' laypeople, so their outcomes are
        correlated. benchmarks/calibration.py measures the error rates that result.
        """
        return 1 + 0.75 * self.scored / self.training if self.training else 1.5

    def folds(self, classes: Indexes | None = None) -> Indexes:
        """Each document's fold, or -1 if it only trains.

        Groups stay whole, and each fold gets its share of each of the documents' ``classes``.
        """
        if self.training:
            return np.where(np.arange(len(self.documents)) < self.scored, 0, TRAIN)
        groups = self.groups
        predictions = np.zeros_like(groups) if classes is None else classes
        votes = np.zeros((groups.max() + 1, predictions.max() + 1), dtype=int)
        np.add.at(votes, (groups, predictions), 1)
        sizes = votes.sum(axis=1)
        filled, fold_of = np.zeros(FOLDS, dtype=int), np.empty(len(sizes), dtype=np.intp)
        for group in np.lexsort((votes.argmax(axis=1), -sizes)):
            fold_of[group] = filled.argmin()
            filled[fold_of[group]] += sizes[group]
        return fold_of[groups]


def lay_out(splits: Mapping[str, Sequence[Document]], seed: int = 0) -> Layout:
    """Pick the protocol for these splits, and refuse too few documents."""
    names = choose_splits(list(splits))
    parts = [list(splits[name]) for name in names]
    texts = {normalised(each.text) for part in parts for each in part}
    alike = originals(texts)
    try:
        return _lay_out(parts, names, seed, alike)
    except TooFew:  # Texts from a few templates may differ in just what matters.
        layout = _lay_out(parts, names, seed, {text: without_links(text) for text in texts})
    documents = [each for part in parts for each in part]
    notice(
        f"{_near_duplicates(documents, alike)} That leaves too few to count each group as one, "
        "so they count as distinct documents. If they are copies, and not a template around "
        "different contents, the scores are too high and the intervals too narrow: add other texts."
    )
    return layout


def _lay_out(
    parts: Sequence[list[Document]], names: list[str], seed: int, alike: Mapping[str, str]
) -> Layout:
    scored, train, overlap = parts[0], list[Document](), 0
    _enough(scored, f"The {names[0]} split" if parts[1:] else "The data", alike)
    if parts[1:]:
        train, overlap = _training(scored, parts[1], names[0], alike)
    if found := _near_duplicates(scored, alike):
        notice(f"{found} Each group stays in one fold, and counts as one in intervals and checks.")
    if (share := alike_share({alike[normalised(each.text)] for each in scored})) >= _MANY_ALIKE:
        notice(
            f"{share:.0%} of the distinct texts share most of their words with another. If they "
            "are variants of the same texts, the scores are too high and the intervals too narrow: "
            "mark them with --group-column."
        )
    return Layout(scored + train, len(scored), names, seed, overlap, alike)


def _training(
    scored: Sequence[Document], offered: Sequence[Document], name: str, alike: Mapping[str, str]
) -> tuple[list[Document], int]:
    """The documents that may train, and how many scored ones were among those offered."""

    def near_key(document: Document) -> tuple[str, str]:
        return alike[normalised(document.text)], without_links(normalised(document.query))

    groups, asked = {each.group for each in scored} - {None}, set(map(near_key, scored))
    train = [each for each in offered if near_key(each) not in asked and each.group not in groups]
    _enough(train, "The train split", alike)
    taught, nearly_taught = set(map(duplicate_key, offered)), set(map(near_key, offered))
    overlap = sum(duplicate_key(each) in taught for each in scored)
    near = sum(near_key(each) in nearly_taught for each in scored) - overlap
    if left_out := len(offered) - len(train):
        nearly = f", and {near:,} more ({near / len(scored):.1%}) have a near-duplicate there"
        notice(
            f"{overlap:,} of the {name} documents occur in the train split too"
            f"{nearly if near else ''}. Left {left_out:,} out of training, for sharing a text or "
            "a group with a scored one."
        )
    return train, overlap


def _near_duplicates(documents: Sequence[Document], alike: Mapping[str, str]) -> str:
    """A sentence on their share, or nothing if all that are alike are exact copies."""
    texts = [normalised(each.text) for each in documents]
    variants = Counter(alike[text] for text in set(texts))
    sizes = Counter(alike[text] for text in texts if variants[alike[text]] > 1)
    if not sizes:
        return ""
    largest = min(sizes, key=lambda text: (-sizes[text], text))
    return (
        f"{sizes.total():,} of {len(texts):,} documents ({sizes.total() / len(texts):.1%}) are "
        f"near-duplicates, in {len(sizes):,} group{'s' * (len(sizes) > 1)}; the largest has "
        f"{sizes[largest]:,} texts like {excerpt(largest)!r}."
    )


def _enough(documents: Sequence[Document], where: str, alike: Mapping[str, str]) -> None:
    distinct = len(set(group_numbers(documents, 0, alike).tolist()))
    if distinct < FEWEST:
        grouped = f", only {distinct} of them in distinct groups or with distinct texts"
        raise TooFew(
            f"Too few documents. {where} has {len(documents)}"
            f"{grouped if distinct < len(documents) else ''}, and an evaluation needs at least "
            f"{FEWEST}; a few hundred give a useful answer. Add data, or raise --limit."
        )


def group_numbers(documents: Sequence[Document], seed: int, alike: Mapping[str, str]) -> Indexes:
    """The numbers are in a random order that depends on the seed and the content alone."""
    count = len(documents)
    first: dict[tuple[str, str], int] = {}
    links = []
    for index, document in enumerate(documents):
        text = normalised(document.text)
        links.append((index, first.setdefault(("text", alike.get(text, text)), index)))
        if document.group is not None:
            links.append((index, first.setdefault(("group", document.group), index)))
    if not links:
        return np.zeros(0, dtype=np.intp)
    graph = sparse.coo_array((np.ones(len(links)), tuple(np.array(links).T)), (count, count))
    found, components = connected_components(graph, directed=False)
    lowest = np.full(found, np.iinfo(np.uint64).max, dtype=np.uint64)
    hashes = np.array([content_hash(each, seed) for each in documents], dtype=np.uint64)
    np.minimum.at(lowest, components, hashes)
    return np.asarray(np.argsort(np.argsort(lowest))[components])


def refuse_one_class(name: str, predictions: Sequence[str], where: str) -> None:
    """With one prediction for everything, every explainer would score 100%."""
    counts = Counter(predictions)
    if len(counts) == 1:
        raise TooFew(
            f"{name} predicts {predictions[0]!r} for all {len(predictions):,} {where} documents, "
            "so there is no decision to convey. Check that the model is trained, that the right "
            "column is read, and that the data holds more than one class."
        )
