"""Early stopping: a costly metric scores ever more documents, until the choice is settled."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from math import comb
from statistics import fmean
from time import perf_counter

import numpy as np

from xgame._base.documents import Document, content_hash
from xgame._base.errors import TooFew
from xgame._base.feedback import remark
from xgame._base.forecast import LONG, in_words
from xgame._base.protocols import RANDOM
from xgame._base.units import WORD, K, count_of, k_text, unit_numbers
from xgame._base.words import word_spans
from xgame._data.folds import Indexes, Layout
from xgame._engine import metrics
from xgame._engine.checks import Audit, candidates
from xgame._engine.confirming import Confirmation
from xgame._engine.decisions import Decisions
from xgame._engine.messages import ExplainerScores, RowKey, rows_of
from xgame._engine.metrics import Measured, MetricConfig
from xgame._engine.trials import TrialContext
from xgame._explain.runtime import Runtime
from xgame._model.classifiers import BatchedClassifier
from xgame._model.inputs import Input
from xgame._results.statistics import LEVEL, least_lead

MARGIN = 0.03
"""The choice is settled once a t test rules out that any rival leads by more than this."""

Values = Mapping[int, float]
"""By the index of the decision."""


def sample_of(layout: Layout, k: K, size: int, unit: str = WORD) -> list[int]:
    """Scored documents with more than k units, in a seeded order in which any first part is fair.

    Copies are left out, and each group has a turn before any has its next.
    """
    hashes = {content_hash(layout.documents[i], layout.seed): i for i in range(layout.scored)}
    shuffled = (hashes[key] for key in sorted(hashes))
    long_enough = (i for i in shuffled if _more_than(k, layout.documents[i], unit))
    turns, taken = {}, Counter[int]()
    for i in long_enough:
        turns[i] = taken[layout.groups[i]]
        taken[layout.groups[i]] += 1
        if len(taken) == size:
            break
    return list(islice(sorted(turns, key=turns.__getitem__), size))


def _more_than(k: K, document: Document, unit: str) -> bool:
    count = unit_numbers(document, word_spans(document.text), unit).max(initial=-1) + 1
    return bool(count > count_of(k, count))


class Rounds:
    """Iterate over it for each round's documents, and tell it each round's values."""

    def __init__(self, sample: Sequence[int], sizes: Sequence[int]) -> None:
        self._sample, self._sizes = sample, sizes
        self._settled = False
        self.behind: set[str] = set()
        """The explainers that are significantly behind the leader."""

    def __iter__(self) -> Iterator[Sequence[int]]:
        for size in self._sizes:
            yield self._sample[:size]
            if self._settled or size >= len(self._sample):
                return

    def update(self, values: Mapping[str, Values], candidates: set[str], groups: Indexes) -> None:
        """``values`` are by row, the baselines' too. Only the candidates can be chosen."""
        left = sorted((candidates - self.behind) & values.keys())
        if not left or RANDOM not in values:
            self._settled = not candidates - self.behind
            return
        leader = max(left, key=lambda name: fmean(values[name].values()))

        def lead_over(name: str, level: float) -> float:
            shared = sorted(values[leader].keys() & values[name].keys())
            own, other = ([values[each][i] for i in shared] for each in (leader, name))
            return least_lead(own, other, groups[shared], level)

        rivals, level = [name for name in left if name != leader], LEVEL / len(self._sizes)
        # A dropped explainer never returns, so that test is corrected for the rivals too.
        strict = level / max(1, len(candidates) - 1)
        self.behind |= {name for name in rivals if lead_over(name, strict) > 0}
        # The verdict corrects its test against random for all pairs, so that must hold too.
        beats_random = lead_over(RANDOM, LEVEL / 2 / max(3, comb(len(values), 2))) > 0
        self._settled = beats_random and all(lead_over(name, level) > -MARGIN for name in rivals)


def only_sample(metric: MetricConfig, layout: Layout, k: K, unit: str, training: int = 0) -> Layout:
    """The layout of the documents that the rounds may score, and of some more to learn from."""
    size = max(metric.abilities.rounds) + (0 if layout.training else training)
    if not (sample := sorted(sample_of(layout, k, size, unit))):
        raise _too_short(k, unit)
    others = layout.documents[layout.scored :]
    others = sorted(others, key=lambda each: content_hash(each, layout.seed))[:training]
    documents = [*(layout.documents[i] for i in sample), *others]
    splits = layout.splits[: 1 + bool(others)]
    return replace(layout, documents=documents, scored=len(sample), splits=splits)


def _sample(metric: MetricConfig, decisions: Decisions, k: K) -> list[int]:
    """The documents of all rounds. Each has a decision."""
    silent = len(decisions.sources) - len(owners := set(decisions.owners.tolist()))
    size = max(metric.abilities.rounds)
    drawn = sample_of(decisions.layout, k, size + silent, decisions.unit)
    return [i for i in drawn if i in owners][:size]


def first(metric: MetricConfig, decisions: Decisions, k: K) -> list[int]:
    """The decisions of the first round."""
    if not (sample := _sample(metric, decisions, k)):
        raise _too_short(k, decisions.unit)
    return decisions.of_documents(sample[: metric.abilities.rounds[0]])


def _too_short(k: K, unit: str) -> TooFew:
    return TooFew(
        f"No document has more than {k_text(k, unit)}, so every message holds all. Lower -k"
        f"{'' if unit == WORD else ', or choose a shorter --unit'}."
    )


def measure(
    metric: MetricConfig,
    context: TrialContext,
    k: K,
    audits: Mapping[RowKey, Audit],
) -> tuple[TrialContext, list[Measured]]:
    """The values of the last round. Rows that are explained lazily grow with the rounds."""
    decisions, sizes, measured = context.decisions, metric.abilities.rounds, list[Measured]()
    confirmation = Confirmation(metric, audits)
    rounds = Rounds(_sample(metric, decisions, k), sizes)
    for documents in rounds:
        sample = decisions.of_documents(documents)
        scores = list(dict.fromkeys(row.scores for row in context.rows if row.scores))
        if measured and scores[0].lazy:
            scores = ExplainerScores.with_more(scores, sample, but=rounds.behind)
            context = replace(context, rows=rows_of(scores))
        measured = metrics.measure(metric, context, sample)
        confirmation.apply(context, measured[0], sample)
        values = {name: own for (name, at), own in measured[0].values.items() if at == k}
        rounds.update(values, candidates(context.rows, audits, k), decisions.groups)
    return context, measured


def announce(
    metric: MetricConfig, runtime: Runtime, layout: Layout, k: K, unit: str, beside_csr: bool
) -> None:
    """Before any work: say what its rounds will cost, where that matters."""
    model, sample = runtime.model, sample_of(layout, k, max(metric.abilities.rounds), unit)
    if not (metric.abilities.copies_at and sample):
        return
    documents = [layout.documents[i] for i in sample]
    lengths = (len(Input.of(each, None, unit).spans) for each in documents)
    counts = [metric.abilities.copies_at(count_of(max(runtime.ks), n)) for n in lengths]
    copies = round(float(np.mean(counts)))
    sizes = sorted({min(len(documents), metric.abilities.rounds[end]) for end in (0, -1)})
    instead = "Results in the cache cost nothing."
    instead += " To leave it out, use --metric csr." * beside_csr
    if not model.white_box:
        calls = " to ".join(f"{size * copies:,}" for size in sizes)
        remark(
            f"{metric.name.capitalize()} asks {model.name} about {calls} more texts, each a "
            f"request if it is a server. {instead}"
        )
    elif isinstance(model, BatchedClassifier) and runtime.forecasts:
        inputs = sorted(model.prepare(documents), key=lambda each: each.length)
        typical = inputs[len(inputs) // 2]
        model.logits_with_retry([typical])  # The first call is slow.
        started, rows = perf_counter(), max(1, min(8, 256 // typical.length))
        model.logits_with_retry([typical] * rows)
        # A copy has about half the tokens.
        each = (
            (perf_counter() - started)
            / rows
            * copies
            / 2
            * np.mean([e.length for e in inputs])
            / typical.length
        )
        if each * sizes[-1] >= LONG:
            times = " to ".join(in_words(each * size) for size in sizes)
            remark(f"{metric.name.capitalize()} will add about {times}. {instead}")
