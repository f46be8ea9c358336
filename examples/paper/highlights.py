"""Do e-SNLI's highlights convey the gold label better than random words of the same premises?"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import xgame


class AsManyRandom:
    """Random words of each premise, as many as are highlighted in it."""

    def explain(self, batch: xgame.Batch) -> list[xgame.Selection]:
        selections = []
        for document, spans, lots in zip(
            batch.documents, batch.spans, batch.generators, strict=True
        ):
            marks = document.highlights
            count = sum(any(a < end and start < b for a, b in marks) for start, end in spans)
            selections.append(xgame.Selection(lots.permutation(len(spans))[:count].tolist()))
        return selections


def evaluate(splits: Mapping[str, Sequence[xgame.Document]], out: Path) -> None:
    """Cross-fits on the highlighted pairs of all splits. No neutral premise has highlights.

    Highlights stand for the gold label. So the classifier here is a table of the gold labels, which
    gives every row the same answers to convey.
    """
    if (out / "run.json").exists():
        return
    pairs = [d for split in splits.values() for d in split if d.highlights and d.label != "neutral"]
    gold = {(each.text, each.query): each.label for each in pairs}
    labels = sorted(set(gold.values()))

    def gold_labels(texts: Sequence[str], queries: Sequence[str]) -> list[list[float]]:
        answers = (gold.get(pair) for pair in zip(texts, queries, strict=True))
        return [[float(label == (answer or labels[0])) for label in labels] for answer in answers]

    explainers = {"human": "human", "as-many-random": AsManyRandom()}
    options = {"k": 4, "layperson": "bow", "metric": "csr", "labels": labels, "out": out}
    xgame.evaluate(gold_labels, pairs, explainers, **options)
