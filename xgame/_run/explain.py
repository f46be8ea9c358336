"""`explain`: the words that explainers pick for some texts, without scoring them."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Unpack

import numpy as np
from scipy.special import softmax

from xgame._base.documents import Document, content_hash, well_formed
from xgame._base.errors import UsageError
from xgame._base.feedback import collecting_notices, notice
from xgame._base.options import DataOptions, Keywords, sort_options
from xgame._base.protocols import OF_DATA, Decision
from xgame._base.units import WORD, K, parse_ks
from xgame._base.words import Spans
from xgame._data.dataset import FEWEST, Columns, choose_splits
from xgame._data.reading import read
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
from xgame._explain.scores import WordScores, compose
from xgame._model.agreement import checked_inputs
from xgame._model.batch import Explainer
from xgame._model.classifiers import BatchedClassifier
from xgame._model.inputs import Input, Mask, decisions_of, log_odds
from xgame._model.inputs import predicted as predicted_classes
from xgame._model.loading import in_pair_order, load_model
from xgame._model.model import BatchedModel, Floats
from xgame._model.tasks import BatchedTask, facing
from xgame._results import display
from xgame._results.highlighting import shaded
from xgame._results.types import Target, Word, target_of


@dataclass(frozen=True)
class Explanation:
    """One explainer's view of one decision. It shows itself in colour in a notebook."""

    explainer: str
    text: str
    query: str | None
    prediction: str
    probabilities: dict[str, float]
    """Empty unless the model is a classifier."""
    message: list[str]
    words: list[Word]
    decision: Decision = field(default_factory=Decision, compare=False, repr=False)
    units: list[Word] = field(default_factory=list)
    """The words again, or the phrases, sentences or paragraphs."""
    top: list[Word] = field(default_factory=list)
    """The picked units, the strongest first."""
    target: Target | None = None
    """What is explained."""
    score: float | None = None
    """Its log-odds, or a regressor's output."""

    def to_dict(self) -> dict[str, Any]:
        """The line that ``xgame explain --json`` prints."""
        return {key: copy.deepcopy(value) for key, value in vars(self).items() if key != "decision"}

    def _repr_html_(self) -> str:
        return display.as_html(shaded([self.to_dict()]))


class Explanations(list[Explanation]):
    """A list that shows itself in colour in a notebook."""

    def _repr_html_(self) -> str:
        shown = display.as_html(shaded([each.to_dict() for each in self[:100]]))
        return shown + (f"<p>and {len(self) - 100:,} more</p>" if len(self) > 100 else "")


def explain(
    classifier: Any = None,
    text: str | Sequence[str] | None = None,
    explainers: Explainers = None,
    *,
    query: str | None = None,
    data: Any = None,
    k: float | str | None = None,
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
        if not requested.given:
            chosen = _reliable_first(chosen, model, one_text=isinstance(text, str))
        sources = checked_inputs(model, splits[0], unit, once=True)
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
    own = model.predicting(inputs) if isinstance(model, BatchedClassifier) and target else inputs
    predictions = decisions_of(own, explained.logits, model.labels)
    return Explanations(
        _explanation(
            config, each, scores, length, explained.logits[i], model.labels, predictions[i]
        )
        for i, each in enumerate(inputs)
        for config in chosen
        if (scores := explained.outputs[config.name].at(length)[i]) is not None
    )


def _reliable_first(
    defaults: Sequence[ExplainerConfig], model: BatchedModel, one_text: bool
) -> list[ExplainerConfig]:
    """Where no default has signs to go by, a single text can afford leave-one-out."""
    chosen = sorted(defaults, key=lambda each: not each.abilities.reliable_signs)
    lacking = not chosen[0].abilities.reliable_signs and one_text and "scores" in model.offers
    return [parse_explainer(FOR_BLACK_BOXES), *chosen] if lacking else chosen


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
    dataset = read(data if text is None else text, options)
    dataset.announce()
    names = choose_splits(list(dataset.splits))
    return [dataset.splits[name].documents for name in names], dataset._offers, dataset.columns


def _explanation(
    config: ExplainerConfig,
    source: Input,
    scored: WordScores,
    k: K,
    logits: Floats,
    labels: Sequence[str],
    predicted: Decision,
) -> Explanation:
    document, picks = source.document, scored.ranked(k, config.rank == "signed")
    picked, members = np.isin(np.arange(len(source.spans) + 1), picks), source.unit_of_words
    of_words = scored.of_words
    if of_words is None:  # A unit's words share its score.
        of_words = np.append(scored.scores / source.sizes.clip(min=1), 0)[members]
    whole = Input.of(document, None, source.unit) if source.truncated else source
    words = _pieces(document.text, whole.word_spans, source.word_spans, of_words, picked[members])
    units = _pieces(document.text, whole.spans, source.spans, scored.scores, picked)
    seen = [each for each in units if each["score"] is not None]
    (decision,) = decisions_of([source], logits[None], labels)
    score = float(log_odds(logits[None], predicted_classes([source], logits[None]))[0])
    chances = {} if source.decision else dict(zip(labels, softmax(logits).tolist(), strict=True))
    message = compose(source, picks)
    shown = next((x for x in (predicted.answer, predicted.text) if x is not None), f"{score:.4g}")
    return Explanation(
        *(config.name, document.text, document.query, shown, chances),
        *(list(message.units or message.words), words, decision, units),
        *([seen[i] for i in picks], target_of(decision), score),
    )


def _pieces(text: str, every: Spans, seen: Spans, scores: Floats, picked: Mask) -> list[Word]:
    """Every word or unit. Those that the model did not see have no score."""
    places = (np.searchsorted(every[:, 0], seen[:, 0], side="right") - 1).tolist()
    found = dict(zip(places, zip(scores.tolist(), picked.tolist(), strict=False), strict=True))
    return [
        {"text": text[start:end], "start": start, "end": end, "score": score, "picked": chosen}
        for i, (start, end) in enumerate(every.tolist())
        for score, chosen in [found.get(i, (None, False))]
    ]
