"""Finds where each token came from, for a tokenising function that returns only ids."""

import re
from collections.abc import Callable

import numpy as np

from xgame import Tokens, XgameError, split_words

Encode = Callable[[str], list[int]]
Span = tuple[int, int]

_MOST_CHUNKS = 4
"""No real token spans more space-separated chunks than this."""


def recover_tokens(encode: Encode, text: str) -> Tokens:
    """The ids of ``encode(text)``, each with the span of the word or words that produced it.

    Tokens that the empty text has too (special ones, a query's) get no span.
    """
    ids, frame = encode(text), encode("")
    spans = _by_chunks(encode, text, ids, frame) or _by_prefixes(encode, text, ids, frame)
    seen = None
    if used := [span for span in spans if span[1]]:
        # If words are left over and more text changes nothing, the function truncates.
        word, end = text[slice(*used[0])], used[-1][1]
        if text[end:].strip() and encode(f"{text} {word}") == ids:
            seen = (0, end)
        elif any(len(text[start:end].split()) > _MOST_CHUNKS for start, end in used):
            raise XgameError(
                "Cannot tell which tokens belong to which words: the ids of a text do not start "
                "with the ids of its first words. Make the tokenising function neither pad nor "
                "truncate on the left, or have it return (ids, character offsets)."
            )
    offsets = np.array(spans, dtype=np.int64).reshape(-1, 2)
    return Tokens(np.array(ids, dtype=np.int64), offsets, seen=seen)


def _shared(a: list[int], b: list[int]) -> int:
    """The length of the common prefix."""
    pairs = enumerate(zip(a, b, strict=False))
    return next((i for i, (x, y) in pairs if x != y), min(len(a), len(b)))


def _by_chunks(encode: Encode, text: str, ids: list[int], frame: list[int]) -> list[Span] | None:
    """In linear time, if the ids are those of the text's space-separated chunks in a row."""
    head = _shared(ids, frame)
    tail = len(frame) - head
    rebuilt, spans = frame[:head], [(0, 0)] * head
    for chunk in re.finditer(r"\S+", text):
        own = encode(chunk.group())
        inner = slice(head, len(own) - tail)
        rebuilt += own[inner]
        found = _by_prefixes(encode, chunk.group(), own, frame)[inner]
        spans += [(chunk.start() + a, chunk.start() + b) if b else (0, 0) for a, b in found]
    return spans + [(0, 0)] * tail if rebuilt + frame[head:] == ids else None


def _by_prefixes(encode: Encode, text: str, ids: list[int], frame: list[int]) -> list[Span]:
    """Tokenise ever longer prefixes: a token belongs to the words that first complete it."""
    head = _shared(ids, frame)
    tail = _shared(ids[head:][::-1], frame[head:][::-1])
    spans: list[Span] = [(0, 0)] * head
    start, end, before = None, 0, frame
    for word in split_words(text):
        begin = text.index(word, end)
        end = begin + len(word)
        now = ids if end == len(text) else encode(text[:end])
        if now == before and start is None:
            continue  # The function drops this word.
        start, before = begin if start is None else start, now
        if (done := min(_shared(now, ids), len(ids) - tail)) > len(spans):
            spans += [(start, end)] * (done - len(spans))
            start = None
    return spans + [(0, 0)] * (len(ids) - len(spans))
