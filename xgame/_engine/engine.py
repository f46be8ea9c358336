"""One evaluation of some explainers on some documents, for any task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter

from xgame._base.errors import TooFew
from xgame._base.protocols import ALL_WORDS, NO_WORDS, RANDOM, WORD_LIST, Layperson
from xgame._data.folds import Layout
from xgame._engine import checks, metrics, records, summary
from xgame._engine.csr import Laypeople
from xgame._engine.decisions import Decisions
from xgame._engine.messages import ExplainerScores, Messages
from xgame._engine.metrics import Measured, MetricConfig
from xgame._engine.rounds import Rounds, announce, sample_of
from xgame._engine.trials import TrialContext
from xgame._explain.explainers import ExplainerConfig, parse_explainer
from xgame._explain.runtime import Runtime
from xgame._model.agreement import checked_inputs
from xgame._plugins.registry import registry
from xgame._results.conclusion import deciding_k
from xgame._results.evaluation import Evaluation


@dataclass(frozen=True)
class Setup:
    """What the user asked for."""

    explainers: Sequence[ExplainerConfig]
    """Without the baselines."""
    layperson: Layperson | None
    """None for a run without CSR."""
    layperson_name: str | None
    metrics: Sequence[MetricConfig] = ()
    """Those beside CSR."""
    gold_labels: Mapping[str, str | None] | None = None
    """The classifier's name for each label of the data."""
    audit: bool = False

    @property
    def sequential(self) -> MetricConfig | None:
        """The metric that is taken in rounds."""
        return next((each for each in self.metrics if each.abilities.rounds), None)

    @property
    def lazy(self) -> bool:
        """Whether only the documents of its rounds need to be explained."""
        return self.layperson is None and list(self.metrics) == [self.sequential]


def evaluate_explainers(setup: Setup, runtime: Runtime, layout: Layout) -> Evaluation:
    """Documents -> decisions -> word scores -> messages -> metrics."""
    started, explainers = perf_counter(), [*setup.explainers, parse_explainer(RANDOM)]
    k, sequential = deciding_k(runtime.ks), setup.sequential
    sizes = sequential.abilities.rounds if sequential else [0]
    if setup.lazy:
        layout = _sampled(layout, k, max(sizes), any(each.learns for each in explainers))
    if sequential:
        announce(
            sequential, runtime, [layout.documents[i] for i in sample_of(layout, k, max(sizes))]
        )

    # Decisions.
    sources = checked_inputs(runtime.model, layout.documents)
    by_document, cost = runtime.decide(sources)
    inputs = [each for own in by_document for each in own]
    runtime = runtime.with_precision(inputs).with_checked_cache(inputs)

    # Word scores. A classifier's predictions come out of the same pass.
    explained = runtime.explain([e for e in explainers if not (e.learns or setup.lazy)], inputs)
    explained.cost += cost
    seconds, runtime = perf_counter() - started, replace(runtime, forecasts=False)
    decisions = Decisions(runtime, layout, sources, by_document, explained, setup.gold_labels or {})
    scores = [ExplainerScores.of(each, decisions, runtime, setup.lazy) for each in explainers]

    laypeople = Laypeople(setup.layperson, decisions, runtime.seed) if setup.layperson else None
    context, audits = TrialContext(runtime, decisions, laypeople, [], setup.audit), None
    rounds = Rounds(sample_of(decisions.layout, k, max(sizes)) if sequential else [], sizes)
    measured: list[Measured] = []
    for documents in rounds:
        started, sample = perf_counter(), decisions.of_documents(documents)
        if setup.lazy:
            scores = ExplainerScores.with_more(scores, sample, but=rounds.behind)
        seconds += perf_counter() - started

        # Messages: a row of the table for each explainer and k.
        if setup.lazy or not context.rows:
            rows = [row for each in scores[:-1] for row in Messages.at_each_k(each, runtime.ks)]
            context = replace(
                context, rows=rows + _baselines(rows, scores[-1], runtime, setup.lazy)
            )

        # Metrics: CSR and the checks that build on it, the one that stops early, and the others.
        context.train_laypeople()
        audits = checks.run_checks(context) if audits is None else audits
        if sequential:
            started = perf_counter()
            measured = metrics.measure(sequential, context, sample)
            values = {name: own for (name, at), own in measured[0].values.items() if at == k}
            rounds.update(values, summary.candidates(context.rows, audits, k), decisions.groups)
            seconds += perf_counter() - started
    measured += [
        m for e in setup.metrics if e is not sequential for m in metrics.measure(e, context)
    ]

    found = summary.summarize(context, measured, audits or {}, setup.layperson_name)
    return Evaluation(found, partial(records.documents, context, measured), seconds)


def _sampled(layout: Layout, k: int, size: int, learners: bool) -> Layout:
    """Only the documents that the rounds may score, unless an explainer learns from the rest."""
    if not (sample := sorted(sample_of(layout, k, size))):
        raise TooFew(f"No document has more than {k} words, so every message holds all. Lower -k.")
    documents = [layout.documents[i] for i in sample]
    alone = replace(layout, documents=documents, scored=len(sample), splits=layout.splits[:1])
    return layout if learners else alone


def _baselines(
    rows: Sequence[Messages], random: ExplainerScores, runtime: Runtime, lazy: bool
) -> list[Messages]:
    """No words; as many random words as any row sends; a word list; and all words."""
    lengths = sorted({*runtime.ks, *(row.rival_k for row in rows if not row.explains_gold)})
    found, decisions = Messages.at_each_k(random, lengths, baseline=True), random.decisions
    if lazy:  # The others need a layperson, or documents to learn from.
        return found
    offered = set(registry().names("explainers")) - {row.name for row in rows}
    if decisions.task is None and WORD_LIST in offered:
        # The list is quicker to count again than to look up.
        uncached = replace(runtime, cache=None)
        listed = ExplainerScores.of(parse_explainer(WORD_LIST), decisions, uncached)
        found += Messages.at_each_k(listed, runtime.ks, baseline=True)
    return [
        Messages.fixed(NO_WORDS, 0, decisions),
        *found,
        Messages.fixed(ALL_WORDS, None, decisions),
    ]
