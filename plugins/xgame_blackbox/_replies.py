"""Reads class probabilities out of a chat reply, with or without log-probabilities."""

import math
import re
from collections.abc import Sequence
from typing import Any

Token = dict[str, Any]
"""An item of ``logprobs.content``: "token", "logprob" and "top_logprobs"."""


def first_label(reply: str, labels: Sequence[str]) -> tuple[int, int] | None:
    """The index of the label that the reply gives, and where it starts.

    A reply that opens with a label gives that one. Otherwise it must name exactly one, and not
    deny it.
    """
    longest_first = sorted(range(len(labels)), key=lambda i: -len(labels[i]))
    names = "|".join(f"({re.escape(labels[i])})" for i in longest_first)
    found = list(re.finditer(rf"(?<![^\W_])(?:{names})(?![^\W_])", reply, re.IGNORECASE))
    if not found:
        return None
    before = reply[: found[0].start()]
    several = len({each.lastindex for each in found}) > 1
    if _bare(before) and (several or re.search(r"(?i)(\bnot|n't|\bnon)\W*$", before)):
        return None
    return longest_first[(found[0].lastindex or 1) - 1], found[0].start()


def _bare(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())


def from_log_probabilities(tokens: Sequence[Token], labels: Sequence[str]) -> list[float] | None:
    """The labels' shares of the probability at the place where the reply names one.

    Where labels start alike, the reply is followed token by token until they part. A label
    that is not among the alternatives gets no more than the least likely one that is.
    """
    named = first_label("".join(token["token"] for token in tokens), labels)
    start, length = 0, 0
    while named and length + len(tokens[start]["token"]) <= named[1]:
        start, length = start + 1, length + len(tokens[start]["token"])
    bare = [_bare(label) for label in labels]
    masses, said, path, floor = [0.0] * len(labels), "", 1.0, 1.0

    def fitting(text: str) -> list[int]:
        return [i for i, label in enumerate(bare) if text and label.startswith(text)]

    for token in tokens[start:]:
        chances = {each["token"]: math.exp(each["logprob"]) for each in _alternatives(token)}
        floor = path * min(*chances.values(), max(0.0, 1 - sum(chances.values())))
        for text, chance in chances.items():
            fits = fitting(said + _bare(text))
            if not _bare(text) and said in bare:  # The reply ends on a label that starts another.
                fits = [bare.index(said)]
            if len(fits) == 1:
                masses[fits[0]] += path * chance
        said, path = said + _bare(token["token"]), path * chances[token["token"]]
        if len(fitting(said)) < 2:
            break
    if not any(masses):
        return None
    masses = [mass or min(floor, min(filter(None, masses)) / 2) for mass in masses]
    return [mass / sum(masses) for mass in masses]


def _alternatives(token: Token) -> list[Token]:
    return [*(token.get("top_logprobs") or ()), token]
