"""Word vectors from a Hugging Face encoder, which reads each word alone."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, cached_property
from itertools import groupby

import numpy as np
import torch
from numpy.typing import NDArray

from xgame import ClassifierOptions
from xgame.toolkit import cached, progress
from xgame_hf import identity, load_encoder
from xgame_torch import fingerprint_of

_MOST_PIECES = 24
_ROWS = 256


class WordVectors:
    """The mean of the encoder's final states. Each word is encoded once."""

    def __init__(self, name: str) -> None:
        self._model, self._tokenizer = load_encoder(name, ClassifierOptions(device="cpu"))
        self._model.set_attn_implementation("eager")  # The fastest on inputs of a few tokens.
        self._frame = self._tokenizer.num_special_tokens_to_add()
        self.width: int = self._model.config.hidden_size
        self._rows: dict[str, int] = {}
        """Each word's row in the table. That of all unknown words is the first."""
        self._table = np.zeros((1, self.width), dtype=np.float32)

    def table(self, words: Sequence[str]) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """``[words, width]`` vectors, and which words are known. The others get zeros."""
        self._add(sorted({word for word in words if word not in self._rows}))
        rows = np.fromiter(map(self._rows.__getitem__, words), np.intp, len(words))
        return self._table[rows], rows > 0

    @cached_property
    def fingerprint(self) -> str | None:
        return fingerprint_of(self._model, identity(self._tokenizer))

    def some_words(self, count: int) -> list[str]:
        """A fixed, evenly spread sample of the encoder's own vocabulary."""
        words = sorted(token.lstrip("\u2581\u0120") for token in self._tokenizer.get_vocab())
        words = [word for word in words if word.isalpha()]
        return words[:: max(1, len(words) // count)]

    def _knows(self, word: str, ids: list[int]) -> bool:
        """A word is unknown if it has an unknown piece, or has to be spelled letter by letter."""
        pieces = len(ids) - self._frame
        spelled = word.isalpha() and len(word) >= 4 and pieces >= 0.75 * len(word)
        return (
            0 < pieces <= _MOST_PIECES and not spelled and self._tokenizer.unk_token_id not in ids
        )

    def _add(self, words: list[str]) -> None:
        if not words:
            return
        found = cached(self, self.fingerprint, words, self._encode)
        known = (word for word, vector in zip(words, found, strict=True) if vector)
        rows = {word: row for row, word in enumerate(known, len(self._table))}
        vectors = np.frombuffer(b"".join(found), "<f4").reshape(-1, self.width)
        self._table = np.concatenate([self._table, vectors])
        self._rows |= dict.fromkeys(words, 0) | rows

    def _encode(self, words: list[str]) -> list[bytes]:
        """Each word's vector, or no bytes if it is unknown."""
        pairs = zip(words, self._tokenizer(words, verbose=False)["input_ids"], strict=True)
        known = sorted((pair for pair in pairs if self._knows(*pair)), key=lambda p: len(p[1]))
        found: list[bytes] = []
        with progress("Word vectors", len(known)) as advance, _thread_pool() as pool:
            for vectors in pool.map(self._vectors, _batches(known)):
                found += map(bytes, vectors.astype("<f4"))
                advance(len(vectors))
        by_word = {word: vector for (word, _), vector in zip(known, found, strict=True)}
        return [by_word.get(word, b"") for word in words]

    def _vectors(self, some: list[tuple[str, list[int]]]) -> NDArray[np.float32]:
        with torch.no_grad():
            states = self._model(input_ids=torch.tensor([ids for _, ids in some]))[0]
        return np.asarray(states.mean(1))


@contextmanager
def _thread_pool() -> Iterator[ThreadPoolExecutor]:
    """A batch for each core: faster than sharing one, and the cores' number changes no digit."""
    cores = torch.get_num_threads()
    pool = ThreadPoolExecutor(cores, initializer=torch.set_num_threads, initargs=(1,))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)


def _batches(pairs: list[tuple[str, list[int]]]) -> Iterable[list[tuple[str, list[int]]]]:
    """Runs of words with equally many pieces, which need no padding."""
    for _, same in groupby(pairs, lambda pair: len(pair[1])):
        run = list(same)
        yield from (run[start : start + _ROWS] for start in range(0, len(run), _ROWS))


@cache
def word_vectors(name: str) -> WordVectors:
    """The word vectors of a Hugging Face encoder, which is loaded once."""
    return WordVectors(name)
