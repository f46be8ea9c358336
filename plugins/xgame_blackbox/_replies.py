"""Reads a chat reply's text: its answer, apart from any reasoning, and the label that it gives."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from xgame import NoPrediction
from xgame.readers import excerpt

_TAG = r"(?:\w+:)?(?:think|thinking|thought|reasoning)"
_END_OF_REASONING = re.compile(
    rf"[<\[◁]/{_TAG}[>\]▷]|<\|end_(?:of_)?{_TAG}\|>|<channel\|>"
    # Harmony's final channel, with its special tokens and without them.
    r"|<\|channel\|>final\b.*?<\|message\|>|assistantfinal",
    re.IGNORECASE,
)
_END_OF_ANSWER = re.compile(
    rf"[<\[◁]{_TAG}[>\]▷]|<\|(?:start|begin_of)_{_TAG}\|>|<\|(?:channel|start|end|return)\|?>"
    r"|\A\s*(?-i:analysis[A-Z])",
    re.IGNORECASE,
)
_WITHHELD = re.compile("(?i)filter|safety|prohibited|blocklist|recitation|spii|refus|error|abort")
_DENIAL = re.compile(
    r"(?i)(?:\b(?:no|non|not|cannot|never|neither|nor|unable|whether|if)\b|n['\u2019]t\b)"
    r"(?:(?!\b(?:but|so)\b)[^.,;:!?\n])*\Z"
)
_HEADING = re.compile(r"(?i)[\W_]*(?:(?:label|answer)[\W_]*)?")
_STOP = re.compile(r"[ *_`\"')\]]*(?:[.!;(\r\n\u2013\u2014]|- |\Z)")
_GIVEN_AS = re.compile(
    r"(?i)(?:\b(?:is|are|as|say|but|so|would be)\b|['\u2019]s\b|[:=,\n])[\W_]*"
    r"(?:(?:an?|very|rather|\w+ly) +)*[\W_]*\Z"
)
"""What leads up to a label that is given as the answer, and not just used as a word."""
_GOES_ON = re.compile(r"(?i)[ *_`\"']*(?:[,:]|(?:because|since|as)\b)")
_TAKEN_BACK = re.compile(r"(?i)[ *_`\"']*[:=?][\W_]*(?:no|false|none|0)\b(?![ .]*\w)")
_ORDINARY = re.compile(r"(?i)[a-z]{1,2}|none|other")
"""Labels that are also words of any sentence, as in "I have no idea"."""


@dataclass(frozen=True)
class Mention:
    """A label's place in an answer."""

    label: int
    answer: str
    start: int
    end: int


def read(choice: dict[str, Any], labels: Sequence[str]) -> Mention | NoPrediction:
    """The label that an item of a response's ``choices`` gives, or why it gives none."""
    message, finish = choice.get("message") or {}, str(choice.get("finish_reason"))
    content = message.get("content") or ""
    listed: list[Any] = content if isinstance(content, list) else [content]
    parts = [part if isinstance(part, dict) else {"text": str(part)} for part in listed]
    if refusal := next(filter(None, (each.get("refusal") for each in [message, *parts])), None):
        return NoPrediction(f"the model refused it ({_quoted(str(refusal))})")
    if _WITHHELD.search(finish):
        return NoPrediction(f"the server withheld the reply ({finish:.60})")
    texts = (part.get("text") or "" for part in parts if part.get("type", "text").endswith("text"))
    answer = _END_OF_ANSWER.split(_END_OF_REASONING.split("".join(texts))[-1])[0].strip()
    cut_off = finish.lower() in ("length", "max_tokens")
    if found := given_label(answer, labels, cut_off):
        return found
    if cut_off or not answer:
        what = "was cut off before an answer" if cut_off else "holds no answer"
        return NoPrediction(f"the reply {what} (raise --max-tokens: reasoning counts towards it)")
    return NoPrediction(f"the reply names no one label ({_quoted(answer)})")


def _quoted(text: str) -> str:
    return repr(excerpt(text, 80))


def given_label(answer: str, labels: Sequence[str], cut_off: bool = False) -> Mention | None:
    """The label that stands alone at the answer's start, or else the only one that it gives.

    A text that was cut off may be reasoning whose opening tag was part of the prompt, so there the
    label must come first.
    """
    found = list(_mentions(answer, labels))
    if not found:
        return None
    first = found[0]
    opens = _HEADING.fullmatch(answer, 0, first.start)
    if opens and _STOP.match(answer, first.end):
        rest = answer[first.start :].casefold()
        unfinished = cut_off and sum(each.casefold().startswith(rest) for each in labels) > 1
        return None if unfinished else first
    if cut_off and not (opens and answer.startswith((",", ":"), first.end)):
        return None
    affirmed = [
        each
        for each in found
        if not _DENIAL.search(answer, 0, each.start) and not _TAKEN_BACK.match(answer, each.end)
    ]
    given = [
        each
        for each in affirmed
        if _GIVEN_AS.search(answer, 0, each.start)
        or (each is first and opens and _GOES_ON.match(answer, each.end))
    ]
    return given[0] if given and len({each.label for each in affirmed}) == 1 else None


def _mentions(answer: str, labels: Sequence[str]) -> Iterator[Mention]:
    longest_first = sorted(range(len(labels)), key=lambda i: -len(labels[i]))
    names = "|".join(f"({re.escape(labels[i])})" for i in longest_first)
    whole = rf"(?<![^\W_])(?<![^\W_][-_])(?<!\d\.)(?:{names})(?![-_]?[^\W_]|\.\d)"
    for found in re.finditer(whole, answer, re.IGNORECASE):
        start, end = found.span()
        beside = answer[max(0, start - 1) : start] + answer[end : end + 1]
        # To `re`, the vowel signs of Thai or Hindi are no part of a word.
        in_word = found[0][0].isalpha() and any(unicodedata.category(c)[0] == "M" for c in beside)
        in_prose = _ORDINARY.fullmatch(found[0]) and re.match(r" +\w|['\u2019]\w", answer[end:])
        in_list = found[0].isdigit() and re.match(r"[.)] +\S", answer[end:])
        if not (in_word or in_prose or in_list):
            yield Mention(longest_first[(found.lastindex or 1) - 1], answer, start, end)
