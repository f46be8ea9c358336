"""Finds where each token came from, for a tokenising function that returns only ids."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from xgame import Tokens, XgameError, split_words

Encode = Callable[[str], list[int]]
Span = tuple[int, int]

_MOST_CHUNKS = 4
"""No real token spans more space-separated chunks than this."""


def recover_tokens(encode: Encode, text: str, pad: int | None = None) -> Tokens:
    """The ids of ``encode(text)``, each with the span of the word or words that produced it.

    Tokens that the empty text has too (special ones, a query's) get no span. ``pad`` is
    the id of padding that ``encode`` has taken off, which may stand for unknown words too.
    """
    ids, frame = encode(text), encode("")
    spans = _by_chunks(encode, text, ids, frame) or _by_prefixes(encode, text, ids, frame, pad)
    seen = seen_part(encode, text, spans)
    if seen is None and any(len(text[start:end].split()) > _MOST_CHUNKS for start, end in spans):
        raise XgameError(
            "Cannot tell which tokens belong to which words: the ids of a text do not start "
            "with the ids of its first words. Make the tokenising function keep the start of a "
            "long text, or have it return (ids, character offsets)."
        )
    offsets = np.array(spans, dtype=np.int64).reshape(-1, 2)
    return Tokens(np.array(ids, dtype=np.int64), offsets, seen=seen)


def check_order(encode: Encode, text: str, tokens: Tokens) -> None:
    """Refuse tokens that follow the text, such as its n-grams: they would go with its last word."""
    start = int(tokens.spans[:, 0].max(initial=0))
    last = (tokens.spans[:, 0] == start) & (tokens.spans[:, 1] > start)
    if tokens.seen is None and start:
        earlier = Counter(encode(text[:start].rstrip())) - Counter(tokens.ids[~last].tolist())
        if len(earlier.keys() & set(tokens.ids[last].tolist())) > _MOST_CHUNKS:
            raise XgameError(
                "The tokenising function adds ids after the text that depend on its words, such "
                "as n-grams. Have it return (ids, character offsets), or wrap the model in a "
                "function from texts to probabilities."
            )


def seen_part(encode: Encode, text: str, spans: list[Span]) -> Span | None:
    """If words are left over and more text changes nothing, the function truncates."""
    if used := [span for span in spans if span[1] > span[0]]:
        word, end = text[slice(*used[0])], max(end for _, end in used)
        if text[end:].strip() and encode(f"{text} {word}") == encode(text):
            return 0, end
    return None


def shared(a: list[int], b: list[int]) -> int:
    """The length of the common prefix."""
    pairs = enumerate(zip(a, b, strict=False))
    return next((i for i, (x, y) in pairs if x != y), min(len(a), len(b)))


def _by_chunks(encode: Encode, text: str, ids: list[int], frame: list[int]) -> list[Span] | None:
    """In linear time, if the ids are those of the text's space-separated chunks in a row."""
    head = shared(ids, frame)
    tail = len(frame) - head
    rebuilt, spans = frame[:head], [(0, 0)] * head
    for chunk in re.finditer(r"\S+", text):
        own = encode(chunk.group())
        inner = slice(head, len(own) - tail)
        rebuilt += own[inner]
        found = _by_prefixes(encode, chunk.group(), own, frame)[inner]
        spans += [(chunk.start() + a, chunk.start() + b) if b else (0, 0) for a, b in found]
    return spans + [(0, 0)] * tail if rebuilt + frame[head:] == ids else None


def _by_prefixes(
    encode: Encode, text: str, ids: list[int], frame: list[int], pad: int | None = None
) -> list[Span]:
    """Tokenise ever longer prefixes: a token belongs to the words that first complete it."""
    head = shared(ids, frame)
    tail = shared(ids[head:][::-1], frame[head:][::-1])
    spans: list[Span] = [(0, 0)] * head
    start, end, before = None, 0, frame
    for word in split_words(text):
        begin = text.index(word, end)
        end = begin + len(word)
        now = ids if end == len(text) else encode(text[:end])
        if now == before and start is None:
            if word.isalnum() and ids[len(spans) : len(spans) + 1] == [pad]:
                spans.append((begin, end))  # It is unknown, and was taken for padding.
            continue  # Otherwise the function drops this word.
        start, before = begin if start is None else start, now
        if (done := min(shared(now, ids), len(ids) - tail)) > len(spans):
            spans += [(start, end)] * (done - len(spans))
            start = None
    return spans + [(0, 0)] * (len(ids) - len(spans))
