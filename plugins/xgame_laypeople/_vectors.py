"""The default layperson: word counts, and pretrained word vectors as a prior."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from xgame import Message, XgameError, notice
from xgame_laypeople._embedding import word_vectors
from xgame_laypeople._linear import BagOfWords, counts, numbered, query_words
from xgame_laypeople._regression import Block

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LEAST_COVERAGE = 0.8


class Vectors(BagOfWords):
    """`BagOfWords`, plus the sum of the words' vectors, each centred and of unit length.

    With a query it also gets the query's sum, the product of the two directions, and how well
    the query's words are matched in the message.
    """

    def __init__(self, model: str = ENGLISH) -> None:
        self.model = model
        try:
            word_vectors(model)
        except XgameError as error:
            raise XgameError(
                f"The vectors layperson has no word vectors. {error} Or use --layperson bow, "
                "which needs none."
            ) from error

    def _learn(self, messages: Sequence[Message]) -> None:
        self._pairs = any(message.query is not None for message in messages)
        seen = Counter(chain.from_iterable((*each.words, *query_words(each)) for each in messages))
        words = sorted(seen)
        table, known = word_vectors(self.model).table(words)
        self._centre = table.sum(axis=0) / max(1, known.sum())
        uses = np.array([seen[w] * (w.isalpha() or any(map(str.isalpha, w))) for w in words])
        if uses[known].sum() < LEAST_COVERAGE * uses.sum():
            other = "another model" if self.model == MULTILINGUAL else MULTILINGUAL
            notice(
                f"The vectors of {self.model} know under {LEAST_COVERAGE:.0%} of the words in the "
                f"messages, so CSR may be too low. Try --layperson vectors:model={other}"
            )

    def _features(self, messages: Sequence[Message]) -> list[Block]:
        sent, asked = [each.words for each in messages], [query_words(each) for each in messages]
        row = numbered([*sent, *asked])
        table, known = word_vectors(self.model).table(list(row))
        table -= self._centre
        table *= (known / np.sqrt(np.einsum("ij,ij->i", table, table)).clip(min=1e-6))[:, None]
        (terms,) = super()._features(messages)
        words = terms.rows if row == self._numbers and not any(asked) else counts(sent, row)
        blocks = [terms, Block(words, table)]
        if not self._pairs:
            return blocks
        related = [
            _related(table[[row[w] for w in one]], table[[row[w] for w in other]])
            for one, other in zip(sent, asked, strict=True)
        ]
        dense = np.array(related, dtype=float).reshape(len(messages), 2 * table.shape[1] + 3)
        return [*blocks, Block(counts(asked, row), table), Block(dense)]


def _unit(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-6))


def _related(sent: NDArray[np.float32], asked: NDArray[np.float32]) -> NDArray[np.float32]:
    """From ``[words, width]`` vectors of one message and of its query."""
    message, query = sent.sum(axis=0), asked.sum(axis=0)
    product = _unit(message) * _unit(query)
    matches = (asked @ sent.T).max(axis=1, initial=0)
    unmatched = (1 - matches) @ asked
    closeness = [product.sum(), matches.min(initial=1), (1 - matches).sum()]
    return np.concatenate([unmatched, product * np.sqrt(len(query)), closeness])
