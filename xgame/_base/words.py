"""Words: what every tokenizer's output is mapped onto."""

from collections.abc import Iterator
from itertools import accumulate, pairwise

import numpy as np
import regex
from icu4py.breakers import WordBreaker
from numpy.typing import NDArray
from scipy import sparse

Spans = NDArray[np.int64]
"""``[n, 2]`` character offsets, ``[start, end)`` in code points."""

UNSPACED = r"\p{Line_Break=SA}\p{Han}\p{Hiragana}\p{Katakana}\u30fc\uff70\uff9e\uff9f"
"""The letters of scripts without spaces, for a character class. SA is Thai, Lao, Khmer, Burmese."""

_UNSPACED = regex.compile(rf"[{UNSPACED}][{UNSPACED}\p{{M}}]+")
_RUN = regex.compile(r"[^\s\p{Cc}\u200b]+")
_BOUNDARY = regex.compile(r"(?V1w)\b")
# A segment less the invisible marks at its edges. Tag characters end some flag emoji.
_VISIBLE = regex.compile(r"(?s)\P{Cf}(?:.*[\P{Cf}\U000e0020-\U000e007f])?")


def word_spans(text: str, *, dictionary: bool = True) -> Spans:
    """Where the words are, by Unicode word boundaries (UAX #29).

    A punctuation mark and an emoji sequence are one word each. White space and invisible
    characters belong to no word. Chinese, Japanese, Thai, Lao, Khmer and Burmese are split by
    ICU's dictionaries; without ``dictionary``, into letters.
    """
    spans = []
    for run in _RUN.finditer(text):
        piece, offset = run.group(), run.start()
        if piece.isascii() and (len(piece) == 1 or piece.isalnum()):
            spans.append(run.span())
            continue
        cuts = {0, len(piece), *(cut.start() for cut in _BOUNDARY.finditer(piece))}
        for letters in _UNSPACED.finditer(piece) if dictionary else ():
            # ICU's own offsets count UTF-16 units, and not code points.
            ends = accumulate(map(len, WordBreaker(letters.group(), "")), initial=letters.start())
            cuts.difference_update(range(letters.start() + 1, letters.end()))
            cuts.update(list(ends)[1:-1])
        for start, end in pairwise(sorted(cuts)):
            if word := _VISIBLE.search(piece, start, end):
                spans.append((offset + word.start(), offset + word.end()))
    return np.array(spans, dtype=np.int64).reshape(-1, 2)


def split_words(text: str, *, dictionary: bool = True) -> list[str]:
    """The words of a text, each a slice of it."""
    return [text[start:end] for start, end in word_spans(text, dictionary=dictionary).tolist()]


def align(tokens: Spans, words: Spans) -> sparse.csr_array:
    """``[tokens, words]``: the share of each token that belongs to each word.

    A token that spans several words is split among them by their characters. The row of a
    token that touches no word (a special token, the query, white space) is zero.
    """
    first = np.searchsorted(words[:, 1], tokens[:, 0], side="right")
    past = np.searchsorted(words[:, 0], tokens[:, 1], side="left")
    counts = np.where(tokens[:, 1] > tokens[:, 0], np.maximum(past - first, 0), 0)
    starts = np.concatenate([[0], np.cumsum(counts)])
    rows = np.repeat(np.arange(len(tokens)), counts)
    columns = first[rows] + np.arange(len(rows)) - starts[rows]
    overlap = np.minimum(tokens[rows, 1], words[columns, 1]) - np.maximum(
        tokens[rows, 0], words[columns, 0]
    )
    shares = overlap / np.bincount(rows, overlap, len(tokens))[rows]
    return sparse.csr_array((shares, columns, starts), shape=(len(tokens), len(words)))


def text_without(text: str, words: Spans, hidden: NDArray[np.bool_]) -> str:
    """The text less its hidden words. The neighbours of a hidden word never fuse into one."""
    return "".join(gap + text[start:end] for gap, start, end in _kept(text, words, hidden))


def span_without(
    text: str, words: Spans, hidden: NDArray[np.bool_], span: tuple[int, int]
) -> tuple[int, int]:
    """Where what is left of a span stands in `text_without`. It is empty if nothing is left."""
    length, before, places = 0, 0, []
    for gap, start, end in _kept(text, words, hidden):
        shift = length + len(gap) - start
        length = end + shift
        if start < span[1] and span[0] < end:
            places += [max(start, span[0]) + shift, min(end, span[1]) + shift]
        before = length if end <= span[0] else before
    return (places[0], places[-1]) if places else (before, before)


def _kept(text: str, words: Spans, hidden: NDArray[np.bool_]) -> Iterator[tuple[str, int, int]]:
    """Each run of words that are not hidden: the white space to put before it, and its span."""
    if not hidden.any():
        yield "", 0, len(text)
        return
    padded = np.concatenate([[True], hidden, [True]])
    edges = np.flatnonzero(padded[1:] != padded[:-1]).tolist()
    for number, (first, past) in enumerate(zip(edges[::2], edges[1::2], strict=True)):
        gap = ""
        if number:
            last = edges[2 * number - 1] - 1
            gaps = (text[words[i, 1] : words[i + 1, 0]] for i in range(last, first))
            gap = next(filter(None, gaps), "")
            neighbours = (text[words[i, 0] : words[i, 1]] for i in (last, first))
            if not gap and len(word_spans("".join(neighbours))) < 2:
                gap = " "
        yield gap, int(words[first, 0]), int(words[past - 1, 1])
