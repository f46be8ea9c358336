"""Objects with scikit-learn's methods: its pipelines, SetFit's models and the like."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

import xgame
from xgame import ClassifierOptions, Document, UsageError, XgameError
from xgame_blackbox._functions import FunctionClassifier, plain, takes_queries
from xgame_blackbox._modes import keeping_modes

Method = Callable[..., Any]

_PROBE = ["a short text"]


class DecidingClassifier(FunctionClassifier):
    """A function of probabilities, with another that gives the index of each text's class."""

    def __init__(
        self,
        probabilities: Method,
        classes: Method,
        labels: Any,
        name: str,
        query_first: bool = False,
    ) -> None:
        super().__init__(probabilities, labels, name, query_first)
        self._classes = classes

    def decide(self, documents: Sequence[Document]) -> list[int]:
        return list(self._classes(*self._columns(documents)))


class _Estimator:
    """An estimator's methods on lists of texts, for one of its outputs."""

    def __init__(self, estimator: Any) -> None:
        self.name, self._estimator = type(estimator).__name__, estimator
        self._convert = _input_converter(estimator, self.name)
        self.output: int | None = None
        """The output to explain, if there are several."""

    def ask(self, method: str, texts: list[str]) -> Any:
        with keeping_modes(self._estimator):
            return plain(getattr(self._estimator, method)(self._convert(texts)))

    def answers(self, texts: list[str], *queries: list[str]) -> list[Any]:
        """What ``predict`` gives each text, less any score that comes with its class."""
        with keeping_modes(self._estimator):
            try:
                found = list(plain(self._estimator.predict(self._convert(texts), *queries)))
            except (AttributeError, TypeError):
                if hasattr(self._estimator, "get_params") or queries:
                    raise
                found = [plain(self._estimator.predict(text)) for text in texts]
        return [_class_in(each) for each in found]

    def count_outputs(self) -> int:
        """How many classes ``predict`` gives a text. 0 if it gives scores, or is not there."""
        if not hasattr(self._estimator, "predict"):
            return 0
        try:
            answer = np.ravel(self.answers(_PROBE)[0])
        except Exception as error:
            if width := getattr(self._estimator, "n_features_in_", None):
                raise UsageError(
                    f"This {self.name} takes {width} numeric features, and not texts. Put the "
                    "fitted vectoriser before it: make_pipeline(vectoriser, classifier)."
                ) from error
            return 1  # It may take only texts like its own.
        own = _classes(self._estimator) or ()
        scores = (x for x in answer.tolist() if isinstance(x, float | dict) and x not in own)
        return 0 if any(isinstance(x, dict) or x % 1 for x in scores) else len(answer)

    def _scores(self, method: str, texts: list[str]) -> NDArray[np.float64]:
        scores = self.ask(method, texts)
        if self.output is None:
            return np.array(scores, dtype=float)
        if np.ndim(scores[0]) == 2:  # An array per output.
            return np.array(scores[self.output], dtype=float)
        return np.array(scores, dtype=float)[:, self.output]

    def probabilities(self, texts: list[str]) -> Any:
        if self.output is None:
            return self.ask("predict_proba", texts)
        return self._scores("predict_proba", texts)

    def from_margins(self, texts: list[str]) -> Any:
        margins = self._scores("decision_function", texts)
        if margins.ndim == 1:
            return expit(margins)
        last = _innermost(self._estimator, -1)
        if getattr(last, "decision_function_shape", None) == "ovo":
            margins = _per_class(margins, len(last.classes_))
        return softmax(margins, axis=1)

    def classes(self, namings: Sequence[Sequence[Any]], *texts: list[str]) -> list[int]:
        """The index of each answer of ``predict``, in the first list of names that has it."""
        places = {name: i for each in reversed(namings) for i, name in enumerate(each)}
        answers = [np.ravel(each)[self.output or 0] for each in self.answers(*texts)]
        for answer in answers:
            if answer not in places:
                raise XgameError(
                    f"This {self.name} predicts {plain(answer)!r}, which is none of its classes. "
                    "Wrap it in a function that returns a probability for each possible answer."
                )
        return [places[answer] for answer in answers]


def load(source: Any, options: ClassifierOptions) -> FunctionClassifier:
    classifier, first = _wrap(source, options), _innermost(source, 0)
    # scikit-learn's overhead per call equals the time to vectorise about ten reviews.
    classifier.cheap_rows = type(first).__module__.startswith("sklearn.feature_extraction")
    return classifier


def _wrap(source: Any, options: ClassifierOptions) -> FunctionClassifier:
    estimator = _Estimator(source)
    name, own = estimator.name, _classes(source)
    if own is None and (hasattr(source, "get_params") or not hasattr(source, "predict_proba")):
        raise XgameError(
            f"This {name} has no classes. Fit it first; or, if it is not a scikit-learn "
            "classifier, give it a labels attribute or pass its predict function."
        )
    if (outputs := estimator.count_outputs()) > 1:
        estimator.output, own, labels = _one_output(source, outputs, options)
    else:
        own = own or list(range(max(2, np.size(estimator.probabilities(_PROBE)))))
        named = getattr(source, "labels", None)
        if named and len(named) == len(own) and own == list(range(len(own))):
            own = list(named)
        labels = options.renamed([str(each) for each in own], name)

    def classes(*texts: list[str]) -> list[int]:
        return estimator.classes([own, labels, range(len(labels))], *texts)

    if takes_queries(getattr(source, "predict_proba", len)):
        if outputs and takes_queries(source.predict):
            return DecidingClassifier(
                source.predict_proba, classes, labels, name, options.query_first
            )
        return FunctionClassifier(source.predict_proba, labels, name, options.query_first)
    if hasattr(source, "predict_proba"):
        probabilities = estimator.probabilities
    elif hasattr(source, "decision_function"):
        xgame.notice(f"This {name} has no probabilities, so its margins are read as logits.")
        probabilities = estimator.from_margins
    else:
        return FunctionClassifier(lambda texts: np.eye(len(labels))[classes(texts)], labels, name)
    if not outputs:
        return FunctionClassifier(probabilities, labels, name)
    return DecidingClassifier(probabilities, classes, labels, name)


def _class_in(answer: Any) -> Any:
    """The class of a record with a "label", or of a pair of a class and its score."""
    if isinstance(answer, dict) and "label" in answer:
        return answer["label"]
    scored = isinstance(answer, tuple) and len(answer) == 2 and isinstance(answer[1], float)
    return answer[0] if scored and not isinstance(answer[0], float) else answer


def _classes(source: Any) -> list[Any] | None:
    """In the order of the columns. SetFit's are those of its head, whatever its labels say."""
    head = getattr(source, "model_head", None)
    for holder, name in ((source, "classes_"), (head, "classes_"), (source, "labels")):
        if (found := getattr(holder, name, None)) is not None:
            return [plain(each) for each in found]
    return None


def one_label(names: list[str], options: ClassifierOptions, model: str) -> tuple[int, list[str]]:
    """The index of the label that ``--labels`` picks, and the two classes that it makes."""
    given = list(options.labels or ())
    if len(given) != 1 or given[0] not in names:
        raise UsageError(
            f"This {model} is multi-label: it has several outputs. Name the one to explain with "
            f"--labels: one of {', '.join(names)}."
        )
    return names.index(given[0]), [f"not {given[0]}", given[0]]


def _one_output(
    source: Any, count: int, options: ClassifierOptions
) -> tuple[int, list[Any], list[str]]:
    """The output that ``--labels`` names, with its classes and their labels."""
    names = [str(each) for each in getattr(source, "labels", None) or range(count)]
    output, labels = one_label(names, options, type(source).__name__)
    own = (_classes(source) or [0] * count)[output]
    if not np.ndim(own) or own == [0, 1]:
        return output, [0, 1], labels
    return output, own, [str(each) for each in own]


def _innermost(estimator: Any, step: int) -> Any:
    """The estimator inside any wrappers. Of a pipeline, ``step`` picks the first or the last."""
    if steps := getattr(estimator, "steps", None):
        return _innermost(steps[step][1], step)
    for name in ("best_estimator_", "estimator_", "final_estimator_"):
        if (inner := getattr(estimator, name, None)) is not None:
            return _innermost(inner, step)
    for calibrated in getattr(estimator, "calibrated_classifiers_", ()):
        return _innermost(calibrated.estimator, step)
    return estimator


def _input_converter(estimator: Any, name: str) -> Method:
    """From texts to what the estimator takes: those texts, or a table with them in one column."""
    first = _innermost(estimator, 0)
    names = plain(getattr(first, "feature_names_in_", None))
    if hasattr(first, "transformers_"):
        every = np.array(names or range(first.n_features_in_), dtype=object)
        used = [
            column
            for _, transformer, columns in first.transformers_
            if transformer != "drop"
            for column in _selected(columns, every)
        ]
    elif names and len(names) == 1:
        used = names
    else:
        return list
    if len(used := list(dict.fromkeys(used))) != 1:
        raise UsageError(
            f"This {name} reads the columns {', '.join(map(str, used))} of a table, and xgame "
            "gives it texts. Wrap it in a function that builds the table from a list of texts, "
            "and for pairs from a second list of queries."
        )

    def table(texts: list[str]) -> Any:
        if not names:
            return np.array([texts] * first.n_features_in_, dtype=object).T
        with suppress(ImportError):
            return import_module("pandas").DataFrame(dict.fromkeys(names, texts))
        return import_module("polars").DataFrame(dict.fromkeys(names, texts))

    return table


def _selected(columns: Any, every: NDArray[Any]) -> list[Any]:
    """The columns that a ColumnTransformer's names, numbers, mask or slice stand for."""
    if isinstance(columns, slice) and str in (type(columns.start), type(columns.stop)):
        order = list(every)
        start = order.index(columns.start or order[0])
        return order[start : order.index(columns.stop or order[-1]) + 1]
    if isinstance(columns, slice):
        return list(every[columns])
    listed = np.ravel(columns).tolist()
    return listed if all(isinstance(each, str) for each in listed) else list(every[listed])


def _per_class(margins: NDArray[np.float64], classes: int) -> NDArray[np.float64]:
    """From one-against-one margins to those of ``decision_function_shape="ovr"``.

    Each class has its votes, and its summed margins scaled to less than a third of a vote.
    """
    first, second = np.eye(classes)[np.array(list(combinations(range(classes), 2))).T]
    votes = (margins >= 0) @ first + (margins < 0) @ second
    sums = margins @ (first - second)
    return np.asarray(votes + sums / (3 * (abs(sums) + 1)))
