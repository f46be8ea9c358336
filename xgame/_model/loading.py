"""From a spec or an object to a Classifier or a Task, through the plugins' loaders."""

import inspect
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Unpack, cast

import numpy as np
from scipy.special import softmax

from xgame._base.documents import Document, well_formed
from xgame._base.errors import OtherTask, UsageError, XgameError, blaming, excerpt, unknown
from xgame._base.feedback import notice
from xgame._base.options import ClassifierOptions, Keywords, sort_options
from xgame._base.protocols import CLASSIFICATION, Classifier, Task, TokenClassifier, TokenTask
from xgame._data.dataset import Columns
from xgame._model.agreement import checked_inputs
from xgame._model.classifiers import BatchedClassifier
from xgame._model.model import BatchedModel, Floats
from xgame._model.tasks import BatchedTask
from xgame._plugins.names import (
    import_reference,
    is_reference,
    lookup,
    split_options,
    typed_options,
)
from xgame._plugins.registry import registry

DEFAULT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
_OF_LOADERS = (
    *("query_first", "prompt", "base_url", "device"),
    *("revision", "subfolder", "max_tokens", "request_fields"),
)


def load_classifier(source: Any, *, task: Any = None, **options: Unpack[Keywords]) -> Classifier:
    """The Classifier, or Task, for whatever `evaluate` takes. Load once to explain many times."""
    classifier: Classifier = load_model(source, sort_options(options)[0], task).source
    return classifier


def predict(
    classifier: Any, documents: Sequence[Document | str], **options: Unpack[Keywords]
) -> Floats:
    """``[documents, classes]`` probabilities, in batches and checked as in a run.

    A row is NaN where the classifier gave no prediction, and a notice says why.
    """
    given = [documents] if isinstance(documents, str | Document) else list(documents)
    if not all(isinstance(each, str | Document) for each in given):
        raise UsageError("predict takes a list of texts or of xgame.Document.")
    model = load_model(classifier, sort_options(options)[0])
    whole = [Document(well_formed(each)) if isinstance(each, str) else each for each in given]
    if isinstance(model, BatchedTask):
        raise UsageError(f"{model.name} is no classifier, so it has no classes. Use explain.")
    inputs = checked_inputs(model, whole)
    logits = model.logits_with_retry(inputs)
    for document, reason in model.refusals.items():
        notice(f"No prediction for {excerpt(document.text)!r}, since {reason}.")
    return np.asarray(softmax(logits, axis=1)) if inputs else logits


def in_pair_order(model: BatchedModel, columns: Columns | None) -> BatchedModel:
    """The model, reading a question before its passage unless the user chose an order.

    Rerankers and models for QNLI or BoolQ are trained in that order, and others the other way.
    """
    reorder, options = model.abilities.with_query_first, model.options
    if not (reorder and columns) or columns.query is None or options.query_first:
        return model
    with model.blaming():
        reordered = model.source if options.text_first else reorder()
    if reordered is model.source:
        return model
    names = tuple(str(each).strip(" #_:").casefold() for each in (columns.text[0], columns.query))
    # Documents, and files that xgame writes, call the second text of any pair "query".
    if names[1] not in ("query", "question") or names == ("text", "query"):
        notice("The model reads the text, then the query. For the other order, use --query-first.")
        return model
    notice(
        f"The model reads {columns.query!r}, then the text, as rerankers and models that answer "
        "questions do. For the other order, use --text-first."
    )
    kind: Any = type(model)
    other: BatchedModel = kind(reordered, model.name, replace(options, query_first=True))
    other.dataset, other.reload = model.dataset, model.reload
    return other


def load_model(source: Any, options: ClassifierOptions, task: Any = None) -> BatchedModel:
    """The model that the source stands for, ready to be run in batches.

    ``task`` is the name of a plugin's task, with its options as ``name:key=value``; or its loader.
    """
    source = os.fspath(source) if isinstance(source, os.PathLike) else source
    dataset = None
    if task not in (None, CLASSIFICATION) or _is_task(source):
        found = source if _is_task(source) else _load_task(task, source, options)
    else:
        source = DEFAULT if source is None else source
        try:
            with blaming("Loading the classifier"):
                if isinstance(source, str):
                    found, dataset = _from_spec(source, options)
                else:
                    found = _from_object(source, options)
        except OtherTask as other:
            if task or other.task not in registry().names("tasks"):
                raise
            found = _load_task(other.task, source, options)
    if task == CLASSIFICATION and _is_task(found):
        raise UsageError(f"{_name(source, found)} is no classifier. Drop --task.")
    kind: Any = BatchedTask if _is_task(found) else BatchedClassifier
    model: BatchedModel = kind(found, _name(source, found), options)
    model.dataset = model.dataset if dataset is None else dataset
    model.reload = partial(_load_again, source, task) if isinstance(source, str) else None
    return model


def _name(source: Any, found: Any) -> str:
    return (
        source if isinstance(source, str) else getattr(found, "name", None) or type(found).__name__
    )


def _is_task(source: Any) -> bool:
    return isinstance(source, Task | TokenTask) and not inspect.isclass(source)


def _load_task(given: Any, source: Any, options: ClassifierOptions) -> Any:
    name, typed = split_options(given) if isinstance(given, str) else ("the task", {})
    if isinstance(given, str) and name not in registry().names("tasks") and not is_reference(name):
        raise unknown("task", name, [CLASSIFICATION, *registry().names("tasks")])
    if source is None:
        raise UsageError(f"Name the model for {name}, with --classifier.")
    loader = lookup("tasks", name) if isinstance(given, str) else given
    with blaming(f"Loading the model for {name}"):
        task = loader(source, options, **typed_options(loader, name, typed, skip=2))
    if not _is_task(task):
        raise UsageError(f"{name} is not a task: it needs the methods decisions and score.")
    return task


@lru_cache(maxsize=2)
def _load_once(spec: str, options: ClassifierOptions, task: Any, _: str | None) -> BatchedModel:
    """The fingerprint is in the key, since a folder may hold another model by the next run."""
    return load_model(spec, options, task)


def _load_again(
    spec: str, task: Any, options: ClassifierOptions, fingerprint: str | None, precision: str
) -> BatchedModel:
    """In a worker: the model that the driving process has."""
    model = _load_once(spec, options, task, fingerprint)
    if model.fingerprint != fingerprint:
        raise XgameError(
            f"A worker finds other weights or settings under {spec} than this process does. Give "
            "every node the same files, and the same versions of the packages."
        )
    return model.in_precision(precision)


def _from_spec(spec: str, options: ClassifierOptions) -> tuple[Classifier, Any]:
    names = registry().names("classifiers")
    prefix, colon, rest = spec.partition(":")
    if colon and prefix + colon in names:
        if not rest:
            raise UsageError(f"{spec!r} names no model. Write {spec}MODEL.")
        return registry().find("classifiers", prefix + colon).load()(rest, options), None
    path = Path(os.path.expanduser(spec))
    if spec and options.subfolder and os.path.isdir(path / options.subfolder):
        path, options = path / options.subfolder, replace(options, subfolder=None)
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
    if _is_task(source):
        return cast(Classifier, source)
    if isinstance(source, Classifier) and not _lookalike(source):
        return _as_loaded(source, options)
    if (classifier := _offer(source, options)) is None:
        raise UsageError(
            f"An object of type {type(source).__name__} is not a classifier. Pass a function from "
            "a list of texts to probabilities, a scikit-learn or transformers pipeline, or an "
            "object with labels and predict."
        )
    return classifier


def _lookalike(source: Classifier) -> bool:
    """Whether it only happens to have ``labels`` and ``predict``, as SetFit and fastText do."""
    if hasattr(source, "model_head") or hasattr(source, "get_sentence_vector"):
        return True
    foreign = callable(source) or hasattr(source, "predict_proba")
    if isinstance(source, TokenClassifier) or not foreign:
        return False
    try:
        rows = np.asarray(source.predict([Document("a short text")]), dtype=float)
    except XgameError:
        return False
    except Exception:
        return True
    return rows.ndim != 2


def _as_loaded(classifier: Classifier, options: ClassifierOptions) -> Classifier:
    """A classifier that no loader made, with such options as can still be applied."""
    if options.labels and list(options.labels) != list(map(str, classifier.labels)):
        raise UsageError(
            f"This classifier has labels of its own ({', '.join(map(str, classifier.labels))}). "
            "Drop --labels."
        )
    unused = [name for name in _OF_LOADERS if getattr(options, name)]
    if options.query_first and hasattr(classifier, "with_query_first"):
        classifier = classifier.with_query_first()
        unused.remove("query_first")
    for name in unused:
        notice(
            f"--{name.replace('_', '-')} has no effect on a classifier that is already loaded. "
            "Set it where the classifier is made."
        )
    return classifier


def _offer(source: Any, options: ClassifierOptions) -> Classifier | None:
    """Hand the source to the first loader that accepts it."""
    for found in registry().entries("classifiers"):
        if found.entry.accepts is not None and found.entry.accepts(source):
            classifier: Classifier = found.load()(source, options)
            return classifier
    return None
