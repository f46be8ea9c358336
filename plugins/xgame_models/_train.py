"""`train`: from a dataset to a saved classifier."""

import json
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np

import xgame
from xgame import Document, UsageError, XgameError, notice, split_words
from xgame.toolkit import digest, limited
from xgame_models import _copies, _folder
from xgame_models._examples import Examples, hold_out
from xgame_models._job import CustomTraining, TrainingJob
from xgame_models._lock import lock_folder
from xgame_models._recipes import BagOfWords, Recipe, Shape, recipe_for
from xgame_models._texts import Vocabulary
from xgame_models._trainer import Trainer, seeded
from xgame_models._validation import check_gates, check_learning, measure
from xgame_models._vectors import DEFAULT_VECTORS, open_vectors, pinned
from xgame_torch import choose_device

_FEWEST = 10


@limited
def train(
    model: str,
    data: Any,
    out: str | os.PathLike[str],
    *,
    vectors: str = DEFAULT_VECTORS,
    seed: int = 0,
    device: str | None = None,
    batch_size: int | None = None,
    overwrite: bool = False,
    **options: Unpack[xgame.ColumnKeywords],
) -> dict[str, Any]:
    """Train a classifier into the folder ``out``, and return what ``xgame train --json`` prints.

    Repeating the call resumes from the last finished epoch, or returns the finished result.
    ``batch_size`` is the model's option ``batch``. ``options`` say how to read the data, as in
    `xgame.evaluate`.
    """
    for name in options.keys() & {each.name for each in fields(xgame.ClassifierOptions)}:
        raise UsageError(f"The option {name} does not apply to training. Drop it.")
    if batch_size is not None:
        if recipe_for(model).batch is not None:
            raise UsageError("Give either batch_size or the model's :batch=, not both.")
        model = f"{model}:batch={batch_size}"
    recipe, place = recipe_for(model), choose_device(device)
    job = TrainingJob(model, data, Path(out), vectors, seed, place, overwrite, dict(options))
    with lock_folder(job.folder):
        return recipe.train(job) if isinstance(recipe, CustomTraining) else _classifier(recipe, job)


def _classifier(recipe: Recipe, job: TrainingJob) -> dict[str, Any]:
    model, folder, vectors, seed, place = job.model, job.folder, job.vectors, job.seed, job.device
    dataset = xgame.read_data(job.data, seed=seed, **job.options)
    dataset.announce()
    documents, splits = labelled(dataset)
    labels = sorted({str(each.label) for each in documents})
    pairs = any(each.query is not None for each in documents)
    counting = isinstance(recipe, BagOfWords)
    source = None if counting and not pairs else pinned(vectors)
    if source is None and vectors != DEFAULT_VECTORS:
        notice(f"On single texts, {model} only counts words, so {vectors} is not used.")
    content = _fingerprint(documents, splits)
    card = job.new_card(documents, labels=labels, pairs=pairs, vectors=source, data=content)
    card["vectors_copy"] = _copies.place_for(source, folder)
    if (finished := job.claim(card)) is not None:
        return _result(folder, finished)

    texts = [split_words(each.text) for each in documents]
    counts = Counter(word for i in splits["train"] for word in texts[i])
    words = sorted(counts) if counting else []
    if getattr(recipe, "tune", False):
        asked = (split_words(documents[i].query or "") for i in splits["train"])
        words = sorted(set(counts).union(*asked))
    vocabulary = Vocabulary(open_vectors(source) if source else None, words)
    shape = Shape(len(labels), vocabulary.width, len(vocabulary), pairs)
    queries = vocabulary.encode([split_words(d.query or "") for d in documents]) if pairs else None
    targets = np.array([labels.index(str(each.label)) for each in documents])
    examples = Examples(vocabulary, vocabulary.encode(texts), queries, targets, place)
    del texts
    if source and (known := vocabulary.coverage(examples.texts)) < 0.8:
        notice(f"Only {known:.0%} of the words have a vector in {source}. Try other --vectors.")
    with seeded(seed):
        network = recipe.network(shape).to(place)
    history = Trainer(
        network,
        recipe.schedule(pairs),
        lambda batch, done: network.loss(*examples.batch(batch), done),
        partial(measure, network, examples, splits["validation"]),
        f"Training {model}",
        (job.checkpoint, json.dumps(card)),
    ).run(examples, splits["train"], seed)

    scores = {name: measure(network, examples, splits[name]) for name in splits if name != "train"}
    check_learning(targets[splits["validation"]], scores["validation"])
    check_gates(network, scores["validation"])
    card |= {
        "accuracy": {
            n: scores[n]["accuracy"] if n in scores else None for n in ("validation", "test")
        },
        "history": history,
        "dataset": job.dataset(job.options),
        "vector_sample": _folder.sample_vectors(source, [w for w, _ in counts.most_common(20)]),
        "words": words,
    }
    _copies.copy(source, folder, card["vectors_copy"])
    return _result(folder, job.save(network, card))


def labelled(dataset: Any) -> tuple[list[Document], dict[str, list[int]]]:
    """The labelled documents, and the indexes of each split. Validation may come from train."""
    documents: list[Document] = []
    splits: dict[str, list[int]] = {}
    for name, split in dataset.splits.items():
        start = len(documents)
        documents += [each for each in split.documents if each.label is not None]
        if len(documents) > start:
            splits["train" if len(dataset.splits) == 1 else name] = [*range(start, len(documents))]
    own = splits.get("train", [])
    if len(own) < _FEWEST or len({documents[i].label for i in own}) < 2:
        raise XgameError(
            f"Training needs a train split with at least {_FEWEST} labelled documents of two or "
            f"more classes, and {dataset.name} has {len(own)} labelled ones there. Check the "
            "labels with 'xgame data'."
        )
    if "validation" not in splits:
        notice("There is no validation split, so a tenth of the training data is held out.")
        keys = [digest(documents[i].group or documents[i].text.casefold()) for i in own]
        kept, held = hold_out(np.array(keys, np.uint64))
        splits["train"], splits["validation"] = [own[i] for i in kept], [own[i] for i in held]
    return documents, splits


def _fingerprint(documents: Sequence[Document], splits: dict[str, list[int]]) -> str:
    return f"{digest([[d.text, d.query, d.label] for d in documents], splits):016x}"


def _result(folder: Path, card: _folder.Card) -> dict[str, Any]:
    return {"out": str(folder), "accuracy": card["accuracy"], "epochs": len(card["history"])}
