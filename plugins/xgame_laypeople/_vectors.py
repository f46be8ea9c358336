"""The default layperson: word counts, and pretrained word vectors as a prior."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from xgame import Message, XgameError, notice
from xgame_laypeople._embedding import word_vectors
from xgame_laypeople._linear import BagOfWords, query_words, vectorizer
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
        """The Hub id or folder of the encoder that gives the word vectors."""
        try:
            word_vectors(model)
        except XgameError as error:
            raise XgameError(
                f"The vectors layperson has no word vectors. {error} Or use --layperson bow, "
                "which needs none."
            ) from error

    def fingerprint(self) -> str | None:
        own = word_vectors(self.model).fingerprint if type(self) is Vectors else None
        return own and f"{self.model} {own}"

    def _features(self, messages: Sequence[Message], learning: bool = False) -> list[Block]:
        (terms,) = super()._features(messages, learning)
        sent, asked = [each.words for each in messages], [query_words(each) for each in messages]
        if learning:
            self._pairs = any(each.query is not None for each in messages)
        if (
            learning and not self._pairs and not any(each.units for each in messages)
        ):  # The terms are the words.
            counter, words = self._vectorizer, terms.rows
        else:
            counter = vectorizer([*sent, *asked])
            words = counter.transform(sent)
        row, queries = counter.vocabulary_, counter.transform(asked) if self._pairs else None
        table, known = word_vectors(self.model).table(list(row))
        if learning:
            self._centre = table.sum(axis=0) / max(1, known.sum())
            self._check_coverage(row, words if queries is None else words + queries, known)
        table -= self._centre
        table *= (known / np.sqrt(np.einsum("ij,ij->i", table, table)).clip(min=1e-6))[:, None]
        blocks = [terms, Block(words, table)]
        if queries is None:
            return blocks
        related = [
            _related(table[[row[w] for w in one]], table[[row[w] for w in other]])
            for one, other in zip(sent, asked, strict=True)
        ]
        dense = np.array(related, np.float32).reshape(len(messages), 2 * table.shape[1] + 3)
        return [*blocks, Block(queries, table), Block(dense)]

    def _check_coverage(
        self, words: Iterable[str], counted: sparse.csr_matrix, known: NDArray[np.bool_]
    ) -> None:
        uses = np.ravel(counted.sum(axis=0)) * [any(map(str.isalpha, word)) for word in words]
        if uses[known].sum() < LEAST_COVERAGE * uses.sum():
            other = "another model" if self.model == MULTILINGUAL else MULTILINGUAL
            notice(
                f"The vectors of {self.model} know under {LEAST_COVERAGE:.0%} of the words in the "
                f"messages, so CSR may be too low. Try --layperson vectors:model={other}"
            )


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
