"""The documents, and where each word and short phrase occurs in them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgame import Dataset, Document, word_spans
from xgame.toolkit import Layout, TooFew, digest

Phrase = tuple[str, ...]
"""One or more words, letter case aside."""
Indexes = NDArray[np.intp]
Floats = NDArray[np.float64]
Record = dict[str, Any]

LONGEST = 4


class Corpus:
    """The distinct documents of a split, in a seeded order. Their words are numbered throughout."""

    def __init__(self, dataset: Dataset, split: str, seed: int) -> None:
        def order(each: Document) -> tuple[int, str]:
            return digest(seed, each.text, each.query), each.label or ""

        def duplicate_key(each: Document) -> tuple[str, ...]:
            return tuple(" ".join((x or "").casefold().split()) for x in (each.text, each.query))

        given = dataset.splits[split]
        distinct = {
            duplicate_key(each): each for each in sorted(given.documents, key=order, reverse=True)
        }
        self.documents = sorted(distinct.values(), key=order)
        alone = replace(dataset, splits={split: replace(given, documents=self.documents)})
        try:
            self.groups: list[int] = Layout.of(alone, seed).groups.tolist()
        except TooFew:
            raise TooFew(
                f"{dataset.name} has too few distinct documents to test phrases on. A few hundred "
                "give a useful answer. Add data, or raise --limit."
            ) from None
        self.seed = seed
        self.spans = [word_spans(each.text) for each in self.documents]
        self.starts = np.cumsum([0, *map(len, self.spans)])
        self.document_of = np.repeat(np.arange(len(self.spans)), np.diff(self.starts))
        self._group_of = np.array(self.groups)[self.document_of]
        self.words = [
            each.text[start:end].casefold()
            for each, spans in zip(self.documents, self.spans, strict=True)
            for start, end in spans.tolist()
        ]
        self.places: dict[Phrase, Indexes] = {}
        """For each phrase that is in two documents or more, the numbers of its first word."""
        self.counts: dict[Phrase, int] = {}
        """How many documents contain it. Near-duplicates and groups count once."""
        self.longer: dict[Phrase, list[Phrase]] = defaultdict(list)
        """The phrases that add one word to it."""
        self._texts: dict[Phrase, str] = {}
        self._index()

    def _index(self) -> None:
        ends = self.starts[self.document_of + 1].tolist()
        places: Iterable[int] = range(len(self.words))
        for size in range(1, LONGEST + 1):
            found = defaultdict(list)
            for place in places:
                if place + size <= ends[place]:
                    found[tuple(self.words[place : place + size])].append(place)
            places = kept = list[int]()
            for phrase, own in found.items():
                if len(own) > 1 and (count := len(set(self._group_of[own].tolist()))) > 1:
                    self.places[phrase], self.counts[phrase] = np.array(own), count
                    kept += own
                    for part in {phrase[1:], phrase[:-1]}:
                        self.longer[part].append(phrase)

    def span(self, place: int, size: int) -> tuple[int, int]:
        """The characters of so many words from this one on, in their document."""
        document = self.document_of[place]
        spans = self.spans[document][place - self.starts[document] :]
        return int(spans[0, 0]), int(spans[size - 1, 1])

    def text(self, phrase: Phrase) -> str:
        """The phrase as it is most often written."""
        if phrase not in self._texts:
            forms = Counter(
                self.documents[self.document_of[place]].text[slice(*self.span(place, len(phrase)))]
                for place in self.places[phrase][:50]
            )
            self._texts[phrase] = forms.most_common(1)[0][0]
        return self._texts[phrase]

    def independent(self, documents: Iterable[int]) -> list[int]:
        """The first of these documents from each group."""
        first: dict[int, int] = {}
        for document in documents:
            first.setdefault(self.groups[document], document)
        return list(first.values())

    def generator(self, document: int, purpose: str) -> np.random.Generator:
        each = self.documents[document]
        return np.random.default_rng(digest(self.seed, purpose, each.text, each.query))


def inside(part: Sequence[str], phrase: Sequence[str]) -> bool:
    """Whether the part is a shorter run of the phrase's words."""
    starts = range(len(phrase) - len(part) + 1)
    return part != phrase and any(phrase[i : i + len(part)] == part for i in starts)


def has_letters(phrase: Phrase) -> bool:
    return any(map(str.isalnum, "".join(phrase)))
