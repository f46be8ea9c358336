"""From a spec or an object to a Classifier, through the loaders that plugins registered."""

import inspect
import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax

from xgame._base.documents import Document
from xgame._base.errors import UsageError, XgameError, blaming, unknown
from xgame._base.options import ClassifierOptions, sort_options
from xgame._base.protocols import Classifier
from xgame._model.model import Floats, Model
from xgame._plugins.names import import_reference, is_reference
from xgame._plugins.registry import registry

DEFAULT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def load_classifier(source: Any, **options: Any) -> Classifier:
    """The Classifier for whatever `evaluate` takes as one. Load once to evaluate many times."""
    return load_model(source, sort_options(options)[0]).classifier


def predict(classifier: Any, documents: Sequence[Document], **options: Any) -> Floats:
    """``[documents, classes]`` probabilities, in batches and checked as in a run."""
    model = load_model(classifier, sort_options(options)[0])
    inputs = model.prepare(documents)
    logits = model.patiently(lambda: model.logits(inputs), inputs)
    return np.asarray(softmax(logits, axis=1)) if inputs else logits


def load_model(source: Any, options: ClassifierOptions) -> Model:
    """The classifier that the source stands for, ready to be run in batches."""
    source = DEFAULT if source is None else source
    source = os.fspath(source) if isinstance(source, os.PathLike) else source
    dataset = None
    with blaming("Loading the classifier"):
        if isinstance(source, str):
            classifier, dataset = _from_spec(source, options)
            name = source
        else:
            classifier = _from_object(source, options)
            name = getattr(classifier, "name", None) or type(classifier).__name__
    if dataset is None:
        dataset = getattr(classifier, "dataset", None)
    model = Model(classifier, name, options, dataset)
    model.spec = source if isinstance(source, str) else None
    return model


@lru_cache(maxsize=2)
def load_again(spec: str, options: ClassifierOptions, fingerprint: str | None) -> Model:
    """In a worker: the model that the driving process has."""
    model = load_model(spec, options)
    if model.fingerprint() != fingerprint:
        raise XgameError(
            f"A worker finds other weights or settings under {spec} than this process does. Give "
            "every node the same files, and the same versions of the packages."
        )
    return model


def _from_spec(spec: str, options: ClassifierOptions) -> tuple[Classifier, Any]:
    names = registry().names("classifiers")
    prefix, colon, rest = spec.partition(":")
    if colon and prefix + colon in names:
        if not rest:
            raise UsageError(f"{spec!r} names no model. Write {spec}MODEL.")
        return registry().find("classifiers", prefix + colon).load()(rest, options), None
    path = Path(os.path.expanduser(spec))
    if spec and os.path.isdir(path):
        if (classifier := _offer(path, options)) is not None:
            return classifier, None
        # A plugin's own source folder often has the name of the model that it registers.
        if spec not in names:
            raise XgameError(
                f"The folder {spec} holds no model that xgame can load. Name the folder that "
                "save_pretrained or 'xgame train' wrote."
            )
    if spec in names:
        found = registry().find("classifiers", spec)
        return _from_object(found.load(), options), found.entry.dataset
    if is_reference(spec):
        return _from_object(import_reference(spec), options), None
    if spec.endswith(".py"):
        raise UsageError(f"Name the model inside {spec} too, as in {spec}:predict.")
    if os.path.isfile(path):
        raise UsageError(
            f"{spec} is a file, and xgame unpickles nothing. Name a model's folder, or load the "
            "model in a Python file and pass FILE.py:NAME."
        )
    if spec.startswith((".", "/", "~")) or spec.count("/") > 1:
        raise XgameError(f"The model folder {spec} does not exist. Check the path.")
    if (classifier := _offer(spec, options)) is None:
        raise unknown("classifier", spec, names)
    return classifier, None


def _from_object(source: Any, options: ClassifierOptions) -> Classifier:
    if inspect.isclass(source) or (
        inspect.isfunction(source) and not inspect.signature(source).parameters
    ):
        source = source()
    if isinstance(source, str):
        return _from_spec(source, options)[0]
    if isinstance(source, Classifier):
        if options.labels and list(options.labels) != list(map(str, source.labels)):
            raise UsageError(
                f"This classifier has labels of its own ({', '.join(map(str, source.labels))}). "
                "Drop --labels."
            )
        return source
    if (classifier := _offer(source, options)) is None:
        raise UsageError(
            f"An object of type {type(source).__name__} is not a classifier. Pass a function from "
            "a list of texts to probabilities, a scikit-learn or transformers pipeline, or an "
            "object with labels and predict."
        )
    return classifier


def _offer(source: Any, options: ClassifierOptions) -> Classifier | None:
    """Hand the source to the first loader that accepts it."""
    for found in registry().entries("classifiers"):
        if found.entry.accepts is not None and found.entry.accepts(source):
            classifier: Classifier = found.load()(source, options)
            return classifier
    return None
