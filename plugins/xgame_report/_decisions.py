"""What a run explains: a class, an entity, an answer or a score, as the page shows it."""

from collections.abc import Iterator
from itertools import pairwise

from scipy.special import expit

from xgame import Document
from xgame.toolkit import Input
from xgame_report._rows import Record

_OF_A_SPAN = ("tagging", "answering")
"""Their scores are the log-odds of a short span, which read well as a probability."""


def decisions_of(document: Record) -> Iterator[Record]:
    """Each decision of a document, with "explanations" in the form that a classifier's have."""
    if "targets" not in document:
        label = document["prediction"]
        chance = document["probabilities"][label]
        yield {"label": label, "probability": chance, "explanations": document["explanations"]}
        return
    for i, target in enumerate(document["targets"]):
        explanations = [
            {
                "explainer": sent["explainer"],
                "k": sent["k"],
                "picks": sorted(sent["picks"][i]),
                "scores": document["scores"][sent["explainer"]][i] or [],
                "guess": sent["guesses"] and sent["guesses"][i],
                "metrics": {name: values[i] for name, values in sent.get("metrics", {}).items()},
            }
            for sent in document["explanations"]
            if sent["picks"][i] is not None and sent["explainer"] in document["scores"]
        ]
        yield target | {"explanations": explanations}


def span_in(text: str, target: Record) -> list[int] | None:
    """Where the entity or answer stands, if its offsets are in this text."""
    start, end = target.get("start"), target.get("end")
    if start is None or end is None or text[start:end] != target["text"]:
        return None
    return [start, end]


def score_text(summary: Record, score: float) -> str:
    if summary["task"] in _OF_A_SPAN:
        return f"{expit(score):.1%}"
    kind = {"regression": "", "generation": "log-odds "}.get(summary["task"], "score ")
    return f"{kind}{score:z.4g}"


def other_text(summary: Record) -> str:
    """What to call a document's "query". Where the query is explained, the two are swapped."""
    if (summary["settings"].get("details") or {}).get("side") == "query":
        return "Text"
    return "Question" if summary["task"] in ("answering", "generation") else "Query"


def kept_span(summary: Record, text: str, span: list[int] | None) -> list[int] | None:
    """The whole words of an entity or answer, where they are left out of its messages."""
    if span is None or (summary["settings"].get("details") or {}).get("hide_entity"):
        return None
    if summary["unit"] == "word":  # Those words are never picked.
        return span
    words = Input.of(Document(text), None).word_spans.tolist()
    ends = [*span, *(end for a, b in words if a < span[1] and span[0] < b for end in (a, b))]
    return [min(ends), max(ends)]


def pieces(summary: Record) -> Iterator[tuple[str, bool, bool]]:
    """The worked example's text in parts: each with whether it is picked, and what is explained."""
    example = summary["example"]
    text, generating = example["text"], summary["task"] == "generation"
    found = None if generating else span_in(text, example.get("target", {}))
    span, kept = found or [0, 0], kept_span(summary, text, found) or [0, 0]
    cuts = {0, len(text), *span, *kept, *(end for unit in example["words"] for end in unit)}
    for start, end in pairwise(sorted(cuts)):
        picked = any(a <= start < b for a, b in example["words"])
        yield text[start:end], picked and not kept[0] <= start < kept[1], span[0] <= start < span[1]
