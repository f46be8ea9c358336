"""One evaluation of some explainers on some documents, for any task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter

from xgame._base.feedback import progress
from xgame._base.protocols import ALL_WORDS, NO_WORDS, RANDOM, WORD_LIST, Layperson
from xgame._data.folds import Layout
from xgame._engine import checks, metrics, records, summary
from xgame._engine.csr import Laypeople
from xgame._engine.decisions import Decisions
from xgame._engine.messages import ExplainerScores, Messages
from xgame._engine.metrics import MetricConfig
from xgame._engine.trials import TrialContext
from xgame._explain.explainers import ExplainerConfig, parse_explainer
from xgame._explain.runtime import Runtime
from xgame._model.agreement import checked_inputs
from xgame._plugins.registry import registry
from xgame._results.evaluation import Evaluation


@dataclass(frozen=True)
class Setup:
    """What the user asked for."""

    explainers: Sequence[ExplainerConfig]
    """Without the baselines."""
    layperson: Layperson
    layperson_name: str
    metrics: Sequence[MetricConfig] = ()
    """Those beside CSR."""
    gold_labels: Mapping[str, str | None] | None = None
    """The classifier's name for each label of the data."""
    audit: bool = False


def evaluate_explainers(setup: Setup, runtime: Runtime, layout: Layout) -> Evaluation:
    """Documents -> decisions -> word scores -> messages -> metrics."""
    started, random = perf_counter(), parse_explainer(RANDOM)

    # Decisions.
    sources = checked_inputs(runtime.model, layout.documents)
    by_document, cost = runtime.decide(sources)
    inputs = [each for own in by_document for each in own]
    runtime = runtime.with_precision(inputs).with_checked_cache(inputs)

    # Word scores. A classifier's predictions come out of the same pass.
    explained = runtime.explain([e for e in (*setup.explainers, random) if not e.learns], inputs)
    explained.cost += cost
    seconds, runtime = perf_counter() - started, replace(runtime, forecasts=False)
    decisions = Decisions(runtime, layout, sources, by_document, explained, setup.gold_labels or {})
    scores = [ExplainerScores.of(each, decisions, runtime) for each in setup.explainers]

    # Messages: a row of the table for each explainer and k.
    rows = [row for each in scores for row in Messages.at_each_k(each, runtime.ks)]
    rows += _baselines(rows, random, decisions, runtime)

    # Metrics. CSR is the first.
    laypeople = Laypeople(setup.layperson, decisions, runtime.seed)
    context = TrialContext(runtime, decisions, laypeople, rows, setup.audit)
    trials = [context.trial(row) for row in rows if row.scores]
    with progress("Training laypeople", len(rows)) as advance:
        # All words come first, so that a layperson that looks words up meets them in one go.
        for row in (rows[-1], *rows[:-1]):
            context.guesses(row)
            advance(1)
    values = metrics.measure(setup.metrics, trials)
    audits = checks.run_checks(trials)

    found = summary.summarize(context, setup.metrics, values, audits, setup.layperson_name)
    return Evaluation(found, partial(records.documents, context, values), seconds)


def _baselines(
    rows: Sequence[Messages], random: ExplainerConfig, decisions: Decisions, runtime: Runtime
) -> list[Messages]:
    """No words; as many random words as any row sends; a word list; and all words."""
    lengths = sorted({*runtime.ks, *(row.rival_k for row in rows if not row.explains_gold)})
    drawn = ExplainerScores.of(random, decisions, runtime)
    found = [Messages.fixed(NO_WORDS, 0, decisions), *Messages.at_each_k(drawn, lengths, True)]
    offered = set(registry().names("explainers")) - {row.name for row in rows}
    if decisions.task is None and WORD_LIST in offered:
        # The list is quicker to count again than to look up.
        listed = ExplainerScores.of(
            parse_explainer(WORD_LIST), decisions, replace(runtime, cache=None)
        )
        found += Messages.at_each_k(listed, runtime.ks, True)
    return [*found, Messages.fixed(ALL_WORDS, None, decisions)]
