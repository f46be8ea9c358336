"""Tells what kind of black box an object is, by its interface."""

from typing import Any

import numpy as np
from scipy.special import expit, softmax

import xgame
from xgame import Classifier, ClassifierOptions, UsageError
from xgame_blackbox import _estimators
from xgame_blackbox._functions import FunctionClassifier
from xgame_blackbox._modes import keeping_modes


def load(source: Any, options: ClassifierOptions) -> Classifier:
    if isinstance(source, str):
        return xgame.load_classifier(source, **vars(options))
    if any(kind.__name__ == "CrossEncoder" for kind in type(source).__mro__):
        return _cross_encoder(source, options)
    if hasattr(source, "get_sentence_vector") and hasattr(source, "get_labels"):
        return _fasttext(source, options)
    own = getattr(source, "labels", None)
    if any(hasattr(source, each) for each in ("predict_proba", "decision_function")) or (
        not callable(source) and (own is None or hasattr(source, "classes_"))
    ):
        return _estimators.load(source, options)
    name = getattr(source, "__name__", type(source).__name__)
    labels = options.labels if own is None else options.renamed([*map(str, own)], name)
    function = source if callable(source) else source.predict
    return FunctionClassifier(function, labels, name, options.query_first)


def _fasttext(model: Any, options: ClassifierOptions) -> Classifier:
    settings, own = model.f.getArgs(), list(model.get_labels())
    if settings.model.name != "supervised":
        raise UsageError(
            "This fastText model holds word vectors, and has no classes. Pass one from "
            "train_supervised."
        )
    names = [label.removeprefix(settings.label) for label in own]
    one = None
    if settings.loss.name in ("ova", "ns"):
        one, labels = _estimators.one_label(names, options, "fastText model")
    else:
        labels = options.renamed(names, "This fastText model")

    def probabilities(texts: list[str]) -> Any:
        rows = np.zeros((len(texts), len(own)))
        for row, text in zip(rows, texts, strict=True):
            # Under NumPy 2, model.predict fails on one text and gives a list wrong probabilities.
            line = text.replace("\n", " ") + "\n"
            found = {label: p for p, label in model.f.predict(line, -1, 0.0, "strict")}
            row[:] = [found.get(label, 0) for label in own]
        # It adds 1e-5 to each probability.
        return rows / rows.sum(axis=1, keepdims=True) if one is None else rows[:, one].clip(max=1)

    return FunctionClassifier(probabilities, labels, "fastText")


def _cross_encoder(model: Any, options: ClassifierOptions) -> Classifier:
    """A CrossEncoder of sentence-transformers. One output is read as a reranker's score."""
    config = model.model.config
    own = [str(config.id2label[index]) for index in sorted(config.id2label)]
    activation = getattr(model, "activation_fn", None) or model.default_activation_function
    kind = type(activation).__name__
    if kind != "Identity" and (kind, len(own)) != ("Sigmoid", 1):
        raise UsageError(
            f"This CrossEncoder ends in {kind} over {len(own)} outputs. Wrap it in a function "
            "from (texts, queries) to probabilities."
        )
    query_first = options.query_first or (len(own) == 1 and not options.text_first)
    if query_first and not options.query_first:
        xgame.notice(
            "This CrossEncoder is taken for a reranker, and reads the query first. Give "
            "--text-first for the other order, or --task regression to explain its score."
        )

    def probabilities(texts: list[str], queries: list[str] | None = None) -> Any:
        if queries is None:
            raise UsageError(
                "A CrossEncoder classifies pairs, and the data has texts alone. Name the other "
                "column with --query-column, or give --query."
            )
        columns = (queries, texts) if query_first else (texts, queries)
        with keeping_modes(model):
            scores = model.predict(list(zip(*columns, strict=True)), show_progress_bar=False)
        scores = np.array(scores, dtype=float).reshape(len(texts), -1)
        if kind == "Sigmoid":
            return scores
        return expit(scores) if len(own) == 1 else softmax(scores, axis=1)

    labels = options.renamed(["0", "1"] if len(own) == 1 else own, "This CrossEncoder")
    return FunctionClassifier(probabilities, labels, "CrossEncoder")
