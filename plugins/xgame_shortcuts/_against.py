"""Comparing a second model: the decisions that changed, and the phrases' flip rates."""

from collections import Counter
from collections.abc import Sequence
from math import ceil

import numpy as np
from scipy import stats
from statsmodels.stats.proportion import confint_proportions_2indep

from xgame.toolkit import share_interval
from xgame_shortcuts import _experiments
from xgame_shortcuts._candidates import candidates, differing
from xgame_shortcuts._corpus import Indexes, Record, inside
from xgame_shortcuts._experiments import Flips, decided
from xgame_shortcuts._model import Model
from xgame_shortcuts._ranking import shortlist
from xgame_shortcuts._screening import Cue, screen

_GONE = 0.15
"""A phrase is gone if its flip rate fell, and the interval now ends below this."""


def cues_to_compare(
    first: Model, second: Model, own: Sequence[Cue], gold: Indexes, top: int
) -> list[Cue]:
    """The first model's, the second's, and those that their explanations differ most on."""
    few = ceil(top / 4)
    found = shortlist(second, screen(second, candidates(second, gold, top)), gold, ceil(top / 2))
    for a, b in ((first, second), (second, first)):
        found += shortlist(a, screen(a, differing(a, b, few)), gold, few)
    cues = {(cue.phrase, cue.label): cue for cue in own}
    for cue in found:
        if not any(c.label == cue.label and inside(cue.phrase, c.phrase) for c in (*own, *found)):
            cues.setdefault((cue.phrase, cue.label), cue)
    return list(cues.values())


def compared(first: Model, second: Model, cues: Sequence[Cue], most: int) -> list[Record]:
    """Each cue's flip rate under both. Unlike a score, it does not depend on a model's scale."""
    before, after = (_experiments.run(model, cues, most) for model in (first, second))
    tests = [_difference(a.inserted, b.inserted) for a, b in zip(before, after, strict=True)]
    differs = _experiments.discoveries([test["p"] for test in tests])
    records = []
    for a, b, test, significant in zip(before, after, tests, differs, strict=True):
        now, change = b.inserted.figures(), None
        if significant and test["difference"] > 0:
            change = "gained"
        elif significant:
            change = "gone" if now["interval"][1] < _GONE else "lost"
        records.append(
            {
                "text": first.corpus.text(a.cue.phrase),
                "label": first.labels[a.cue.label],
                "documents": first.corpus.counts[a.cue.phrase],
                "classifier": a.inserted.figures() | {"removal": a.removed.figures()},
                "against": now | {"removal": b.removed.figures()},
                **test,
                "change": change,
            }
        )
    return records


def _difference(a: Flips, b: Flips) -> Record:
    """Fisher's test and Newcombe's interval: each model has its own documents of other classes."""
    (before, m), (after, n) = ((int(each.flipped.sum()), len(each.edits)) for each in (a, b))
    if not (m and n):
        return {"difference": None, "interval": None, "p": 1.0}
    interval = confint_proportions_2indep(after, n, before, m, method="newcomb")
    p = stats.fisher_exact([[before, m - before], [after, n - after]]).pvalue
    return {
        "difference": after / n - before / m,
        "interval": [*map(float, interval)],
        "p": float(p),
    }


def changed(first: Model, second: Model, gold: Indexes) -> Record:
    """The decisions on which the two differ, among the documents that both answered."""
    corpus, labels, a, b = first.corpus, first.labels, first.decisions, second.decisions
    both = (a >= 0) & (b >= 0)
    differs, labelled = both & (a != b), both & (gold >= 0)
    moves = Counter(zip(a[differs].tolist(), b[differs].tolist(), strict=True))
    groups = np.array(corpus.groups)[both]
    return {
        "documents": int(both.sum()),
        "count": int(differs.sum()),
        "share": float(differs[both].mean()) if both.any() else None,
        "interval": list(share_interval(differs[both], groups)) if both.any() else None,
        "now_right": int((labelled & differs & (b == gold)).sum()) if labelled.any() else None,
        "now_wrong": int((labelled & differs & (a == gold)).sum()) if labelled.any() else None,
        "by_class": [
            {"from": labels[i], "to": labels[j], "count": n} for (i, j), n in moves.most_common()
        ],
        "examples": [
            {
                "text": (document := corpus.documents[i]).text,
                "query": document.query,
                "gold": labels[gold[i]] if gold[i] >= 0 else None,
                "before": decided(first, document),
                "after": decided(second, document),
            }
            for i in np.flatnonzero(differs)
        ],
    }
