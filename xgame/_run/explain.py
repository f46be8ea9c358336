"""`explain`: the words that explainers pick for some texts, without scoring them."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Unpack

from scipy.special import softmax

from xgame._base.documents import Document, well_formed
from xgame._base.errors import UsageError
from xgame._base.feedback import collecting_notices, notice
from xgame._base.options import DataOptions, Keywords, sort_options, whole_number
from xgame._base.protocols import Decision
from xgame._base.words import word_spans
from xgame._data.dataset import FEWEST, Columns, choose_splits
from xgame._data.reading import read
from xgame._explain.explainers import ExplainerConfig, Explainers, RequestedExplainers
from xgame._explain.outputs import Explained
from xgame._explain.refusals import answered
from xgame._explain.runtime import FoldExplainer, Runtime
from xgame._explain.scores import WordScores, compose
from xgame._model.agreement import checked_inputs
from xgame._model.inputs import Input, decisions_of
from xgame._model.loading import in_pair_order, load_model
from xgame._model.model import Floats
from xgame._results import display
from xgame._results.highlighting import shaded
from xgame._results.types import Word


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

    def to_dict(self) -> dict[str, Any]:
        """The line that ``xgame explain --json`` prints."""
        return {key: value for key, value in asdict(self).items() if key != "decision"}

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
    k: int = 5,
    task: str | Callable[..., Any] | None = None,
    **options: Unpack[Keywords],
) -> list[Explanation]:
    """Explain a text, a list of texts or ``data``: an Explanation per decision and explainer.

    The other arguments are those of `evaluate`. Of a source with splits, the test split is
    explained, and an explainer that learns does so from the train split.
    """
    model_options, data_options = sort_options(options)
    k = whole_number("k", k, 0)
    if (text is None) == (data is None):
        raise UsageError("Give either a text to explain or --data, and not both.")
    if query is not None and not isinstance(text, str):
        raise UsageError("--query goes with one text. For --data, use --query-column.")
    with collecting_notices():
        requested = RequestedExplainers(explainers)
        splits, offers, columns = _documents(text, query, data, data_options)
        model = in_pair_order(load_model(classifier, model_options, task), columns)
        chosen = requested.supported_by(model, offers | {"gold-labels"})
        runtime = Runtime(model, [k], data_options.seed, forecasts=True)
        runtime, inputs, explained = _explained(
            runtime, splits[0], [e for e in chosen if not e.learns]
        )
        if learners := [each for each in chosen if each.learns]:
            training, known = (
                _explained(runtime, splits[1], [])[1:] if splits[1:] else (inputs, explained)
            )
            for config in learners:
                learner = FoldExplainer(runtime, config, training, known.logits)
                explained.outputs[config.name] = runtime.explain_fitted(
                    learner, inputs, explained.logits
                )
        if truncated := sum(each.truncated and not each.position for each in inputs):
            notice(f"Truncated {truncated:,} of {len(splits[0]):,} documents to the model's limit.")
    return Explanations(
        _explanation(config, each, scores, k, explained.logits[i], model.labels)
        for i, each in enumerate(inputs)
        for config in chosen
        if (scores := explained.outputs[config.name].at(k)[i]) is not None
    )


def _explained(
    runtime: Runtime, documents: Sequence[Document], explainers: Sequence[ExplainerConfig]
) -> tuple[Runtime, list[Input], Explained]:
    """The runtime in its precision; and the decisions that have an answer, with their scores."""
    by_document, _ = runtime.decide(checked_inputs(runtime.model, documents))
    inputs = [each for own in by_document for each in own]
    runtime = runtime.with_precision(inputs) if runtime.forecasts else runtime
    _, inputs, explained = answered(runtime.model.name, inputs, runtime.explain(explainers, inputs))
    return replace(runtime, forecasts=False), inputs, explained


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
    k: int,
    logits: Floats,
    labels: Sequence[str],
) -> Explanation:
    text, picks = source.document.text, scored.ranked(k, config.rank == "signed")
    scores, picked = dict(enumerate(scored.scores.tolist())), set(picks)
    words: list[Word] = [
        {"text": text[a:b], "start": a, "end": b, "score": scores.get(i), "picked": i in picked}
        for i, (a, b) in enumerate(word_spans(text).tolist(), start=-source.first)
    ]
    (decision,) = decisions_of([source], logits[None], labels)
    chances = {} if source.decision else dict(zip(labels, softmax(logits).tolist(), strict=True))
    message = list(compose(source, picks).words)
    answer = f"{logits[1]:.4g}" if decision.answer is None else decision.answer
    return Explanation(
        config.name, text, source.document.query, answer, chances, message, words, decision
    )
