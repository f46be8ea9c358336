"""`explain`: the words that explainers pick for some texts, without playing the game."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from scipy.special import softmax

from xgame._base.documents import Document, well_formed
from xgame._base.errors import UsageError
from xgame._base.feedback import collecting_notices, notice
from xgame._base.options import DataOptions, sort_options, whole_number
from xgame._base.words import word_spans
from xgame._data import read
from xgame._data.folds import FEWEST, choose_splits
from xgame._data.tables import Columns
from xgame._explain.entrants import Entrant, Lineup
from xgame._explain.messages import Scored, compose
from xgame._explain.precision import advise, settle
from xgame._explain.refusals import answered
from xgame._explain.running import Learner, Runner
from xgame._explain.shading import shaded
from xgame._explain.work import Work
from xgame._model.inputs import Input, predicted
from xgame._model.loading import in_pair_order, load_model
from xgame._model.model import Floats
from xgame._results import display


@dataclass(frozen=True)
class Explanation:
    """One explainer's view of one document. It shows itself in colour in a notebook."""

    explainer: str
    text: str
    query: str | None
    prediction: str
    probabilities: dict[str, float]
    message: list[str]
    words: list[dict[str, Any]]
    """Each word's "text", "start", "end", "score" (None where truncated) and "picked"."""

    def to_dict(self) -> dict[str, Any]:
        """The line that ``xgame explain --json`` prints."""
        return asdict(self)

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
    explainers: Any = None,
    *,
    query: str | None = None,
    data: Any = None,
    k: int = 5,
    **options: Any,
) -> list[Explanation]:
    """Explain a text, a list of texts or ``data``: an Explanation per document and explainer.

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
        lineup = Lineup(explainers)
        splits, offers, columns = _documents(text, query, data, data_options)
        model = in_pair_order(load_model(classifier, model_options), columns)
        entrants = lineup.against(model, offers | {"gold-labels"})
        learners = [entrant for entrant in entrants if entrant.learns]
        inputs = model.prepare(splits[0])
        work = Work(model, [each for each in entrants if not each.learns], [k], data_options.seed)
        settle(model, inputs, None)
        runner = Runner(on_long_run=partial(advise, model, inputs, None))
        _, inputs, outcome = answered(model.name, inputs, runner.over(work, inputs))
        if learners:
            lessons, known = inputs, outcome
            if len(splits) > 1:
                lessons = model.prepare(splits[1])
                known = runner.over(replace(work, entrants=[]), lessons)
                _, lessons, known = answered(model.name, lessons, known)
            for entrant in learners:
                learner = Learner(work, entrant, lessons, known.logits)
                outcome.outputs[entrant.name] = runner.taught(work, learner, inputs, outcome.logits)
        if truncated := sum(each.truncated for each in inputs):
            notice(f"Truncated {truncated:,} of {len(inputs):,} documents to the model's limit.")
    return Explanations(
        _explanation(entrant, each, scored, k, outcome.logits[i], model.labels)
        for i, each in enumerate(inputs)
        for entrant in entrants
        if (scored := outcome.outputs[entrant.name].at(k)[i]) is not None
    )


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


def describe_document(source: Input, logits: Floats, labels: Sequence[str]) -> dict[str, Any]:
    """A document and the classifier's answer, as JSON values."""
    return {
        "text": source.document.text,
        "query": source.document.query,
        "prediction": labels[predicted([source], logits[None])[0]],
        "probabilities": dict(zip(labels, softmax(logits).tolist(), strict=True)),
    }


def _explanation(
    entrant: Entrant, source: Input, scored: Scored, k: int, logits: Floats, labels: Sequence[str]
) -> Explanation:
    text, picks = source.document.text, scored.picks(k, entrant.rank == "signed")
    scores, picked = dict(enumerate(scored.scores.tolist())), set(picks)
    words = [
        {"text": text[a:b], "start": a, "end": b, "score": scores.get(i), "picked": i in picked}
        for i, (a, b) in enumerate(word_spans(text).tolist(), start=-source.first)
    ]
    return Explanation(
        entrant.name,
        message=list(compose(source, picks).words),
        words=words,
        **describe_document(source, logits, labels),
    )
