"""Units: words grouped into phrases, sentences or paragraphs; and how many a message holds."""

from collections.abc import Iterable
from math import ceil
from numbers import Integral, Real

import numpy as np
import regex
from numpy.typing import NDArray

from xgame._base.documents import Document
from xgame._base.errors import UsageError, unknown
from xgame._base.options import DEFAULT_K, whole_number
from xgame._base.words import Spans

WORD = "word"
USUAL_K = {WORD: 5, "phrase": 3, "sentence": 1, "paragraph": 1}
"""The units, and how many of each a message holds by default."""

K = float
"""The length of a message: a whole number of units, or below 1 a share of each document's."""

_LONGEST_PHRASE = 5
_BREAK = r"(?:\r\n?+|[\n\v\f\x85\u2028\u2029]|<br\s*/?>)"
# The library leaves out a mark that stands alone, as in tokenised text.
_SENTENCE_END = regex.compile(rf"(?i)(?:{_BREAK}\s*)+|(?<=\s)[!?]\s+(?=\w)")
_PARAGRAPH_END = regex.compile(rf"(?i){_BREAK}[^\S\r\n]*(?:{_BREAK}\s*)+|\u2029")
_TAG = regex.compile(r"(?i)<br\s*/?>")
_OPENING = regex.compile(r"[\p{Ps}\p{Pi}\u00bf\u00a1]")
_CLOSING = regex.compile(r"[\p{Terminal_Punctuation}\p{Pe}\p{Pf}\u2013\u2014\u2026]")
_FUNCTION_WORDS = frozenset(
    """a an the this that these those my your his her its our their some any no every i you he she
    it we they who which what when where while why how and or but nor so yet if because although
    though as than about above after against at before between by during for from in into of on
    over through to under until with without am is are was were be been being do does did has have
    had can could may might must shall should will would not never very too isn't aren't wasn't
    weren't don't doesn't didn't can't couldn't won't wouldn't""".split()  # noqa: SIM905
)


def parse_ks(given: K | str | Iterable[K | str] | None, unit: str = WORD) -> list[K]:
    """From numbers, shares such as 0.1 or "10%", or a text of several."""
    if unit not in USUAL_K:
        raise unknown("unit", str(unit), USUAL_K)
    if isinstance(given, str):  # All words is a baseline of every run.
        given = [part for part in map(str.strip, given.split(",")) if part != "all"] or [given]
    parts = (
        [USUAL_K[unit]]
        if given is None or given is DEFAULT_K
        else list(given)
        if isinstance(given, Iterable)
        else [given]
    )
    ks = sorted({_k(each) for each in parts or [given]})
    if len({k < 1 for k in ks if k}) > 1:
        raise UsageError("-k takes whole numbers or percentages, and not both in one run.")
    return ks


def _k(given: object) -> K:
    if isinstance(given, str):
        if given.removeprefix("-").isdecimal():
            return whole_number("k", int(given), 0)
        found = regex.fullmatch(r"(\d*\.?\d+) ?%", given, regex.ASCII)
        if not (found and 0 < float(found[1]) < 100):
            raise UsageError(
                "-k takes whole numbers, as in -k 5 or -k 1,3,5, or percentages under 100, as in "
                f"-k 10%, not {given!r}."
            )
        return round(float(found[1]) / 100, 12)
    if isinstance(given, Real) and not isinstance(given, Integral) and 0 < float(given) < 1:
        return float(given)
    return whole_number("k", given, 0)


def count_of(k: K, units: int) -> int:
    """How many of a document's units a message may hold. A share is rounded up."""
    return ceil(round(k * units, 9)) if 0 < k < 1 else int(k)


def k_text(k: K, unit: str | None = None) -> str:
    """Such as "5" and "10%"; with a unit, "5 words" and "10% of the sentences"."""
    if 0 < k < 1:
        return f"{100 * k:g}%" + (f" of the {unit}s" if unit else "")
    return f"{k:g}" + (f" {unit}{'s' * (k != 1)}" if unit else "")


def unit_numbers(document: Document, words: Spans, unit: str) -> NDArray[np.intp]:
    """For each word, the number of its unit; or -1 in a <br>, or outside the document's spans."""
    if unit == WORD:
        return np.arange(len(words))
    text = document.text
    if (given := getattr(document, f"{unit}s")) is not None:
        numbers = _within(given, words)
        return _renumbered(numbers[numbers >= 0], numbers >= 0)
    kept = _within([each.span() for each in _TAG.finditer(text)], words) < 0
    words, cuts = (
        words[kept],
        (_paragraph_starts if unit == "paragraph" else _sentence_starts)(text),
    )
    numbers = np.searchsorted(sorted(cuts), words[:, 0], side="right")
    if unit == "phrase":
        opens = np.diff(numbers, prepend=-1) > 0
        numbers = _phrase_starts(
            [text[a:b].lower() for a, b in words.tolist()], words, opens
        ).cumsum()
    return _renumbered(numbers, kept)


def _within(spans: Iterable[tuple[int, int]], words: Spans) -> NDArray[np.intp]:
    """For each word, a number for the span that it touches, or -1."""
    starts, ends = np.array([(-1, -1), *sorted(spans)]).T
    places = np.searchsorted(starts, words[:, 1]) - 1
    return np.where(words[:, 0] < ends[places], places, -1)


def _renumbered(numbers: NDArray[np.intp], kept: NDArray[np.bool_]) -> NDArray[np.intp]:
    """From 0 and without gaps, for the kept words."""
    found = np.full(len(kept), -1)
    found[kept] = np.unique(numbers, return_inverse=True)[1]
    return found


def _paragraph_starts(text: str) -> list[int]:
    """After each empty line; or in a text without one, after each line."""
    found = [*_PARAGRAPH_END.finditer(text.rstrip())] or regex.finditer(rf"(?i){_BREAK}", text)
    return [each.end() for each in found]


def _sentence_starts(text: str) -> list[int]:
    import sentencex

    ends = [*_SENTENCE_END.finditer(text)]
    starts = [0, *(each.end() for each in ends)]
    found = list(starts)
    for start, stop in zip(starts, [*(each.start() for each in ends), len(text)], strict=True):
        line = text[start:stop]
        found += [start + s["start_index"] for s in sentencex.get_sentence_boundaries("en", line)]
    return found


def _phrase_starts(words: list[str], spans: Spans, opens: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """A phrase ends with its punctuation, or before an English function word that follows others.

    One of over five words is cut into even parts.
    """
    real = np.array([any(map(str.isalnum, word)) for word in words], dtype=bool)
    opens, content, closed = opens.copy(), False, False
    for i, word in enumerate(words):
        function = word.replace("\u2019", "'") in _FUNCTION_WORDS
        joined = i > 0 and spans[i, 0] == spans[i - 1, 1] and words[i - 1] == "-"
        starts = (closed or (function and content and not joined)) and real[i]
        if opens[i] or starts or ((content or closed) and _OPENING.match(word)):
            opens[i], content, closed = True, False, False
        content |= real[i] and not function
        closed |= not real[i] and bool(_CLOSING.match(word))
    for phrase in np.split(np.arange(len(words)), np.flatnonzero(opens)[1:]):
        own = phrase[real[phrase]]
        for part in np.array_split(own, ceil(len(own) / _LONGEST_PHRASE) or 1)[1:]:
            opens[part[0]] = True
    return opens


def unit_spans(words: Spans, numbers: NDArray[np.intp]) -> Spans:
    """From the start of each unit's first word to the end of its last."""
    words, numbers = words[numbers >= 0], numbers[numbers >= 0]
    firsts, lasts = np.diff(numbers, prepend=-1) > 0, np.diff(numbers, append=-1) != 0
    return np.column_stack([words[firsts, 0], words[lasts, 1]])
