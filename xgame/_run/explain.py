"""`explain`: the words that explainers pick for some texts, without scoring them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Unpack

from xgame._base.documents import Document, content_hash, well_formed
from xgame._base.errors import UsageError
from xgame._base.feedback import collecting_notices, notice
from xgame._base.options import DEFAULT_K, DataOptions, Keywords, sort_options
from xgame._base.protocols import OF_DATA
from xgame._base.units import WORD, parse_ks
from xgame._data.dataset import FEWEST, Columns, choose_splits
from xgame._data.reading import announce, read
from xgame._explain.explainers import (
    FOR_BLACK_BOXES,
    ExplainerConfig,
    Explainers,
    RequestedExplainers,
    fitting_in_memory,
    parse_explainer,
)
from xgame._explain.outputs import Explained
from xgame._explain.refusals import answered
from xgame._explain.runtime import FoldExplainer, Runtime
from xgame._model.agreement import checked_inputs
from xgame._model.batch import Explainer
from xgame._model.classifiers import BatchedClassifier
from xgame._model.inputs import Input, decisions_of
from xgame._model.loading import in_pair_order, load_model
from xgame._model.model import BatchedModel
from xgame._model.tasks import BatchedTask, facing
from xgame._run.explanation import Explanation, Explanations, explanation_of

_FEW_TEXTS, _FEW_UNITS = 10, 50


def explain(
    classifier: Any = None,
    text: str | Sequence[str] | None = None,
    explainers: Explainers = None,
    *,
    query: str | None = None,
    data: Any = None,
    k: float | str | None = DEFAULT_K,
    unit: str = WORD,
    target: str | None = None,
    task: str | Callable[..., Any] | None = None,
    **options: Unpack[Keywords],
) -> list[Explanation]:
    """Explain a text, a list of texts or ``data``: an Explanation per decision and explainer.

    ``target`` is the class to explain in place of the prediction, or what the task takes as one.
    The other arguments are those of `evaluate`. Of a source with splits, the test split is
    explained, and an explainer that learns does so from the train split.
    """
    model_options, data_options = sort_options(options)
    length, *others = parse_ks(k, unit)
    if others:
        raise UsageError("explain takes one k. Its scores are the same for any.")
    if (text is None) == (data is None):
        raise UsageError("Give either a text to explain or --data, and not both.")
    if query is not None and not isinstance(text, str):
        raise UsageError("--query goes with one text. For --data, use --query-column.")
    with collecting_notices():
        requested = RequestedExplainers(explainers)
        splits, offers, columns = _documents(text, query, data, data_options)
        model = in_pair_order(load_model(classifier, model_options, task), columns)
        splits = [facing(model, split) for split in splits]
        if target is not None:
            splits[0] = [replace(each, target=str(target)) for each in splits[0]]
        chosen = requested.supported_by(model, offers | {"gold-labels"})
        sources = checked_inputs(model, splits[0], unit, once=True)
        if not requested.given:
            chosen = _reliable_first(chosen, model, sources)
        chosen = fitting_in_memory(chosen, model, max((e.length for e in sources), default=0))
        runtime = Runtime(model, [length], data_options.seed, forecasts=True)
        runtime, inputs, explained = _explained(
            runtime, sources, [e for e in chosen if not e.learns]
        )
        for config in (each for each in chosen if each.learns):
            learner = _learner(runtime, config, splits[-1], unit)
            (output,) = runtime.explain_fitted([learner], inputs, explained.logits)
            explained.outputs[config.name] = output
        if truncated := sum(each.truncated and not each.position for each in inputs):
            notice(f"Truncated {truncated:,} of {len(splits[0]):,} documents to the model's limit.")
        if sources and not inputs and isinstance(model, BatchedTask):
            notice(f"{model.name} gives no {model.abilities.decision_noun} to explain.")
    own = inputs
    if isinstance(model, BatchedClassifier) and any(e.document.target is not None for e in inputs):
        own = model.predicting(inputs)
    predictions = decisions_of(own, explained.logits, model.labels)
    return Explanations(
        explanation_of(
            config, each, scores, length, explained.logits[i], model.labels, predictions[i]
        )
        for i, each in enumerate(inputs)
        for config in chosen
        if (scores := explained.outputs[config.name].at(length)[i]) is not None
    )


def _reliable_first(
    defaults: Sequence[ExplainerConfig], model: BatchedModel, sources: Sequence[Input]
) -> list[ExplainerConfig]:
    """Where no default has signs to go by, a few texts can afford leave-one-out.

    One pass gives reliable signs for a classifier of single texts, and often not for pairs or
    other tasks. There leave-one-out comes first too, if the texts are short.
    """
    chosen = sorted(defaults, key=lambda each: not each.abilities.reliable_signs)
    harder = isinstance(model, BatchedTask) or any(each.document.query for each in sources)
    short = sum(len(each.spans) for each in sources) <= _FEW_UNITS
    lacking = not chosen[0].abilities.reliable_signs or (harder and short)
    if not (lacking and len(sources) <= _FEW_TEXTS and "scores" in model.offers):
        return chosen
    return [parse_explainer(FOR_BLACK_BOXES), *(e for e in chosen if e.name != FOR_BLACK_BOXES)]


def _explained(
    runtime: Runtime, sources: Sequence[Input], explainers: Sequence[ExplainerConfig]
) -> tuple[Runtime, list[Input], Explained]:
    """The runtime in its precision; and the decisions that have an answer, with their scores."""
    inputs = [each for own in runtime.decide(sources)[0] for each in own]
    runtime = runtime.with_precision(inputs) if runtime.forecasts else runtime
    _, inputs, explained = answered(runtime.model.name, inputs, runtime.explain(explainers, inputs))
    return replace(runtime, forecasts=False), inputs, explained


def _learner(
    runtime: Runtime, config: ExplainerConfig, documents: Sequence[Document], unit: str
) -> FoldExplainer:
    if most := config.abilities.learns_from:
        documents = sorted(documents, key=lambda each: content_hash(each, runtime.seed))[: 2 * most]
    _, inputs, known = _explained(runtime, checked_inputs(runtime.model, documents, unit, True), [])
    return FoldExplainer(runtime, config, inputs, known.logits)


def fit_explainer(
    explainer: Any, model: BatchedModel, documents: Sequence[Document], unit: str, seed: int
) -> Explainer:
    """An explainer that learns, fitted on these documents for an `Experiment`'s model."""
    (config,) = RequestedExplainers([explainer]).supported_by(model, OF_DATA)
    runtime = Runtime(model, [1], seed, forecasts=True)
    return _learner(runtime, config, facing(model, documents), unit).fitted[0].explainer


def _documents(
    text: Any, query: str | None, data: Any, options: DataOptions
) -> tuple[list[list[Document]], set[str], Columns | None]:
    """The documents to explain, then any others to learn from; what they offer; their columns."""
    texts = [text] if isinstance(text, str) else text
    if isinstance(texts, list | tuple) and all(isinstance(each, str) for each in texts):
        # Unlike rows of data, no text is skipped, so the answers line up with the texts.
        query = query and well_formed(query)
        documents = [Document(well_formed(each), query or None) for each in texts][: options.limit]
        return [documents], {"training-data"} if len(documents) >= FEWEST else set(), None
    given = data if text is None else text
    dataset = read(given, options)
    announce(dataset, given)
    names = choose_splits(list(dataset.splits))
    return [dataset.splits[name].documents for name in names], dataset._offers, dataset.columns
