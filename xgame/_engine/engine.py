"""One evaluation of some explainers on some documents, for any task."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter

from xgame._base.errors import XgameError
from xgame._base.feedback import notice
from xgame._base.protocols import RANDOM, Layperson
from xgame._base.units import WORD
from xgame._data.folds import Layout
from xgame._engine import checks, metrics, records, rounds, summary
from xgame._engine.csr import Laypeople
from xgame._engine.decisions import Decisions
from xgame._engine.messages import ExplainerScores, rows_of
from xgame._engine.metrics import Measured, MetricConfig
from xgame._engine.trials import TrialContext
from xgame._explain.explainers import ExplainerConfig, fitting_in_memory, parse_explainer
from xgame._explain.runtime import Runtime
from xgame._model.agreement import checked_inputs
from xgame._model.inputs import suggest_sentences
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
    unit: str = WORD

    @property
    def sequential(self) -> MetricConfig | None:
        """The metric that is taken in rounds."""
        return next((each for each in self.metrics if each.abilities.rounds), None)

    @property
    def lazy(self) -> bool:
        """Whether only the documents of its rounds need to be explained."""
        return self.layperson is None and list(self.metrics) == [self.sequential]

    @property
    def training_documents(self) -> int | None:
        """How many the explainers that learn can use, with some to spare; None for all."""
        wanted = [each.abilities.learns_from or 0 for each in self.explainers if each.learns]
        return None if 0 in wanted else 2 * max(wanted, default=0)


def evaluate_explainers(setup: Setup, runtime: Runtime, layout: Layout) -> Evaluation:
    """Documents -> decisions -> word scores -> messages -> metrics."""
    started, sequential, unit = perf_counter(), setup.sequential, setup.unit
    k = deciding_k(runtime.ks, unit)

    # Documents.
    if sequential and setup.lazy and (training := setup.training_documents) is not None:
        layout = rounds.only_sample(sequential, layout, k, unit, training)
    if sequential:
        rounds.announce(sequential, runtime, layout, k, unit, setup.layperson is not None)
    sources = checked_inputs(runtime.model, layout.documents, unit)
    suggest_sentences(sources)
    longest = max(each.length for each in sources)
    explainers = fitting_in_memory(setup.explainers, runtime.model, longest)
    explainers.append(parse_explainer(RANDOM))

    # Decisions.
    by_document, cost = runtime.decide(sources)
    inputs = [each for own in by_document for each in own]
    runtime = runtime.with_precision(inputs).with_checked_cache(inputs)

    # Word scores. A classifier's predictions come out of the same pass.
    explained = runtime.explain([e for e in explainers if not (e.learns or setup.lazy)], inputs)
    explained.cost += cost
    forecasts, runtime = runtime.forecasts, replace(runtime, forecasts=False)
    decisions = Decisions(runtime, layout, sources, by_document, explained, setup.gold_labels or {})
    reader = setup.layperson
    laypeople = Laypeople(reader, decisions, runtime.seed, forecasts) if reader else None
    scores = [ExplainerScores.of(each, decisions, runtime, setup.lazy) for each in explainers]
    if sequential and setup.lazy:
        scores = ExplainerScores.with_more(scores, rounds.first(sequential, decisions, k))
    seconds = perf_counter() - started

    # Messages: a row of the table for each explainer and k.
    rows = rows_of(scores, with_csr=laypeople is not None)
    context = TrialContext(runtime, decisions, laypeople, rows, setup.audit)

    # Metrics: CSR and the checks that build on it; the one that stops early; and the others.
    context.train_laypeople()
    audits, measured = checks.run_checks(context), list[Measured]()
    started = perf_counter()
    if sequential:
        with _unless_it_fails(sequential, setup):
            context, measured = rounds.measure(sequential, context, k, audits)
    open_documents = max(sequential.abilities.rounds) - layout.scored if sequential else 0
    bounded = perf_counter() - started, max(0, open_documents)
    for metric in (each for each in setup.metrics if each is not sequential):
        measured += metrics.measure(metric, context)

    found = summary.summarize(context, measured, audits, setup.layperson_name)
    return Evaluation(found, partial(records.documents, context, measured), seconds, bounded)


@contextmanager
def _unless_it_fails(metric: MetricConfig, setup: Setup) -> Iterator[None]:
    """The failure of a metric that nobody asked for does not cost a run its CSR."""
    try:
        yield
    except XgameError as error:
        if metric.asked or setup.layperson is None:
            raise
        notice(f"There is no {metric.name}, which hides many words, or all, of each text. {error}")
