"""Frozen word vectors: from a text file, a spaCy pipeline or a Hugging Face encoder; or random."""

import gzip
import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from xgame import UsageError, XgameError
from xgame.toolkit import require

Table = NDArray[np.float32]

DEFAULT_VECTORS = "sentence-transformers/all-MiniLM-L6-v2"
_WIDEST = 4096
_SCALE = 0.35
"""The typical magnitude of a GloVe component. The paper's settings were chosen for GloVe."""


class Vectors(Protocol):
    width: int

    def lookup(self, words: Sequence[str]) -> Table:
        """``[words, width]``. An unknown word falls back to its lower-case form, then to zeros."""


def pinned(source: str) -> str:
    """The source, with a path made absolute so that a saved model finds it from anywhere."""
    prefix = next((each for each in ("spacy:", "hf:") if source.startswith(each)), "")
    path = os.path.expanduser(source.removeprefix(prefix))
    return prefix + os.path.abspath(path) if os.path.exists(path) else source


def open_vectors(source: str) -> Vectors:
    """A file is read once, and again when it has changed."""
    return _opened(source, os.stat(source).st_mtime_ns if os.path.isfile(source) else None)


@cache
def _opened(source: str, modified: int | None) -> Vectors:
    if source.startswith("spacy:"):
        return _Spacy(source.removeprefix("spacy:"))
    if os.path.isfile(source):
        return _TextFile(Path(source))
    if source.startswith("random:"):
        return _Random(source.removeprefix("random:"))
    if not os.path.isdir(source) and re.search(r"^[./~]|\.(txt|vec|gz|bin)$", source):
        raise XgameError(f"The word vectors {source} do not exist. Check the path.")
    return _Encoder(source)


class _Indexed:
    """A table, and the row of each word."""

    width: int
    _table: Table

    def _row(self, word: str) -> int:
        raise NotImplementedError

    def lookup(self, words: Sequence[str]) -> Table:
        rows = [row if (row := self._row(word)) >= 0 else self._row(word.lower()) for word in words]
        return np.where(np.array(rows)[:, None] >= 0, self._table[rows], np.float32(0))


class _Spacy(_Indexed):
    def __init__(self, name: str) -> None:
        spacy = require("spacy", f"--vectors spacy:{name}")
        try:
            self._vectors = spacy.load(name).vocab.vectors
        except (OSError, ValueError) as error:
            raise XgameError(
                f"The spaCy pipeline {name} cannot be loaded. Install it (python -m spacy "
                "download NAME), or give the path of its folder."
            ) from error
        if not self._vectors.size or self._vectors.mode != "default":
            raise XgameError(f"{name} has no table of word vectors. Use one like en_core_web_lg.")
        self._table = np.asarray(self._vectors.data, dtype=np.float32)
        self.width = self._table.shape[1]

    def _row(self, word: str) -> int:
        return int(self._vectors.find(key=word))


class _TextFile(_Indexed):
    """A word and its numbers on each line: GloVe, or word2vec and fastText with their header."""

    def __init__(self, path: Path) -> None:
        self.width = 0
        self._rows: dict[str, int] = {}
        numbers = bytearray()
        for word, vector in self._entries(path):
            if word not in self._rows:
                self._rows[word] = len(self._rows)
                numbers += vector.tobytes()
        if not self._rows:
            raise XgameError(f"{path} holds no word vectors. Check the file.")
        self._table = np.frombuffer(numbers, dtype=np.float32).reshape(-1, self.width)

    def _entries(self, path: Path) -> Iterator[tuple[str, Table]]:
        number = 0
        try:
            opener = gzip.open if path.suffix == ".gz" else open
            with opener(path, "rt", encoding="utf-8-sig", errors="replace", newline="\n") as file:
                for number, line in enumerate(file, 1):
                    fields = line.rstrip(" \r\n").replace("\t", " ").split(" ")
                    if fields == [""] or (number == 1 and re.fullmatch(r"\d+ \d+\s*", line)):
                        continue
                    self.width = self.width or len(fields) - 1
                    vector = np.array(fields[-self.width :], dtype=np.float32)
                    if not (0 < self.width < len(fields) and np.isfinite(vector).all()):
                        raise ValueError
                    yield " ".join(fields[: -self.width]), vector  # GloVe has words with spaces.
        except (ValueError, OSError, EOFError) as error:
            raise XgameError(
                f"{path}, line {number}: this is not a word and {self.width} numbers. Use the "
                "text form of GloVe, word2vec or fastText vectors, not the binary one."
            ) from error

    def _row(self, word: str) -> int:
        return self._rows.get(word, -1)


class _Random:
    """Standard normal vectors, seeded by the word: an initialisation for ``tune=true``."""

    def __init__(self, width: str) -> None:
        if not (width.isdecimal() and 0 < int(width) <= _WIDEST):
            raise UsageError(
                f"Random vectors need a width from 1 to {_WIDEST:,}, as in random:50, but it is "
                f"{width!r}."
            )
        self.width = int(width)

    def lookup(self, words: Sequence[str]) -> Table:
        # NumPy promises that RandomState's numbers never change, and saved models rely on that.
        keys = (hashlib.sha256(word.encode(errors="surrogatepass")).digest() for word in words)
        rows = [np.random.RandomState(list(key)).standard_normal(self.width) for key in keys]
        return np.array(rows, dtype=np.float32).reshape(-1, self.width)


class _Encoder:
    """Each word encoded separately, centred on a fixed set of words, and scaled like GloVe's."""

    def __init__(self, name: str) -> None:
        from xgame_laypeople import word_vectors

        self._encoder = word_vectors(name)
        self.width = self._encoder.width
        table, known = self._encoder.table(self._encoder.some_words(1000))
        self._centre = table[known].mean(axis=0)

    def lookup(self, words: Sequence[str]) -> Table:
        table, known = self._encoder.table(words)
        table = (table - self._centre) * known[:, None]
        size = np.sqrt((table**2).mean(axis=1, keepdims=True))
        return np.asarray(_SCALE * table / np.maximum(size, 1e-9), dtype=np.float32)
