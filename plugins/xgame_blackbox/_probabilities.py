"""Class probabilities from the log-probabilities of a reply's tokens.

Tokens are compared as UTF-8 bytes, because one may hold only part of a character.
"""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from xgame_blackbox._replies import Mention

Token = dict[str, Any]
"""An item of ``logprobs.content``: "token", "logprob", "bytes" and "top_logprobs"."""

LEAST_MASS = 0.05
"""Shares of less probability than this say nothing about the labels."""

_MARKUP = b" \t\r\n*_`\"'[("
_OPENERS = {b"I", b"A", b"As", b"It", b"The", b"This", b"We"}
"""These start a sentence, and not a label such as "irrelevant" or "theft"."""
_GARBLED = re.compile(rb"\A\Z|\xef\xbf\xbd|\\x[0-9a-f]{2}|<0x[0-9a-f]{2}>", re.IGNORECASE)
"""What servers send for part of a character, if they do not send its bytes."""


def from_log_probabilities(
    tokens: Sequence[Token], labels: Sequence[str], given: Mention
) -> list[float] | None:
    """The labels' shares of the probability where the answer gives one; None if it cannot be told.

    Where labels start alike, the reply is followed token by token until they part. An alternative
    that starts several is split evenly. A label that is not among the alternatives gets no more
    than the least likely one that is.
    """
    if (place := _locate(tokens, given)) is None:
        return None
    start, lead = place
    spellings = _Spellings(labels, given)
    splittable = not "".join(labels).isascii()
    masses, so_far, path, floor, garbled = [0.0] * len(labels), b"", 1.0, 1.0, 0.0
    for token in tokens[start:]:
        chosen, others = _bytes(token), token.get("top_logprobs") or ()
        listed = [(_bytes(each), _probability(each)) for each in others]
        listed = [(piece, probability) for piece, probability in listed if piece != chosen]
        probabilities = [_probability(token), *(probability for _, probability in listed)]
        floor = path * min(*probabilities, max(0.0, 1 - sum(probabilities)))
        if splittable and _GARBLED.search(chosen):
            return None
        for piece, probability in listed:
            if splittable and _GARBLED.search(piece):
                garbled += path * probability
            else:
                fits = spellings.fitting(so_far + piece.removeprefix(lead), guessing=True)
                for index in fits:
                    masses[index] += path * probability / len(fits)
        so_far, path, lead = so_far + chosen.removeprefix(lead), path * probabilities[0], b""
        if len(spellings.fitting(so_far)) < 2:
            break
    masses[given.label] += path
    if not path or not sum(masses) >= LEAST_MASS:
        return None
    masses = [mass or min(floor, min(filter(None, masses)) / 2) for mass in masses]
    likeliest_other = max(mass for index, mass in enumerate(masses) if index != given.label)
    if garbled > likeliest_other / 10:
        return None
    return [mass / sum(masses) for mass in masses]


def _probability(token: Token) -> float:
    """JSON has no minus infinity, so that may come as null."""
    return 0.0 if token.get("logprob") is None else math.exp(token["logprob"])


def _bytes(token: Token) -> bytes:
    piece = bytes(token.get("bytes") or (token.get("token") or "").encode(errors="replace"))
    return piece.replace("\u2581".encode(), b" ")


def _locate(tokens: Sequence[Token], given: Mention) -> tuple[int, bytes] | None:
    """The token in which the label starts, and what comes before the label in that token.

    Servers list the reasoning's tokens too, so the answer is looked for at the end.
    """
    pieces = [_bytes(token) for token in tokens]
    whole, answer = b"".join(pieces), given.answer.encode(errors="replace")
    if found := re.search(re.escape(answer) + rb"(?:\s|<(?!/think)[^<>]*>)*\Z", whole):
        offset = found.start()
    elif answer.startswith(whole.strip()):
        offset = len(whole) - len(whole.lstrip())
    else:
        return None
    offset += len(given.answer[: given.start].encode(errors="replace"))
    if offset >= len(whole):
        return None
    starts = [0, *accumulate(map(len, pieces))]
    index = bisect_right(starts, offset) - 1
    if not given.answer[given.start].isascii():  # Empty tokens may be its first bytes.
        index = bisect_left(starts, starts[index])
    return index, whole[starts[index] : offset]


class _Spellings:
    """Each label in its usual cases, as bytes."""

    def __init__(self, labels: Sequence[str], given: Mention) -> None:
        forms = [{s, s.lower(), s.upper(), s.capitalize(), s.title()} for s in labels]
        forms[given.label].add(given.answer[given.start : given.end])
        self._forms = [(i, s.encode().lower()) for i, some in enumerate(forms) for s in some]
        self._markup = bytes(set(_MARKUP) - {form[0] for _, form in self._forms})

    def fitting(self, so_far: bytes, guessing: bool = False) -> set[int]:
        """The labels that start with this text, or else the longest that it gives in full."""
        so_far = so_far.lstrip(self._markup)
        text = so_far.lower()
        whole_word = guessing and so_far in _OPENERS
        started = {
            index
            for index, form in self._forms
            if text and (form + b" ").startswith(text + b" " * whole_word)
        }
        ended = [
            (len(form), index)
            for index, form in self._forms
            if text.startswith(form) and not text[len(form) :].decode(errors="ignore")[:1].isalnum()
        ]
        return started or {index for _, index in sorted(ended)[-1:]}
