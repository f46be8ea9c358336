"""`shortcuts`: from word scores to candidates, to experiments, to a ranked list."""

import os
from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any, Unpack

import numpy as np

import xgame
from xgame import UsageError, notice
from xgame.toolkit import (
    BatchedModel,
    Experiment,
    collecting_notices,
    digest,
    limited,
    match_labels,
    split_items,
)
from xgame_shortcuts import _against, _experiments, _folder
from xgame_shortcuts._candidates import candidates
from xgame_shortcuts._corpus import Corpus, Indexes, Record
from xgame_shortcuts._experiments import Tested, decided
from xgame_shortcuts._labels import same_classes
from xgame_shortcuts._model import Model
from xgame_shortcuts._ranking import Errors, by_suspicion, shortlist, unwarranted
from xgame_shortcuts._result import Shortcuts
from xgame_shortcuts._screening import screen

FORMAT = 1
_LIMIT, _EXAMPLES = 2000, 2


@limited
def shortcuts(
    classifier: Any = None,
    data: Any = None,
    explainer: Any = None,
    *,
    against: Any = None,
    top: int = 20,
    insertions: int = 100,
    out: str | os.PathLike[str] | bool | None = None,
    **options: Unpack[xgame.Keywords],
) -> Shortcuts:
    """List the words and phrases that a classifier relies on, the most suspect first.

    Args:
        classifier: as for `xgame.evaluate`.
        data: as for `xgame.evaluate`. Of a source with splits, the test split is searched.
        explainer: the explainer whose scores propose the phrases. By default it is layer-grad where
            the model offers that, and else leave-one-out.
        against: a second classifier, with the same labels, to compare with the first.
        top: how many phrases are tested.
        insertions: the most documents that each is inserted into, or removed from.
        out: the folder for shortcuts.json and report.html; with True, one under xgame-runs.
        **options: those of `xgame.evaluate`. ``limit`` is 2,000 unless it is given.
    """
    _check(explainer, top, insertions, options)
    options.setdefault("limit", _LIMIT)
    with collecting_notices() as notices:
        experiment = Experiment(classifier, data, **options)
        corpus = _corpus(experiment)
        labels = _classifier(experiment).labels
        matched = match_labels(experiment.dataset, labels, experiment.label_map)
        classes = {given: labels.index(label) for given, label in matched.items() if label}
        gold = np.array([classes.get(each.label or "", -1) for each in corpus.documents])
        other = None if against is None else _second(against, experiment, options)
        columns = same_classes(labels, other.model.labels, other.name) if other else []
        settings = {"top": int(top), "insertions": int(insertions), "seed": experiment.seed}
        contents = [[each.text, each.query] for each in corpus.documents]
        identity = {
            "settings": settings | {"explainer": explainer if isinstance(explainer, str) else None},
            "fingerprints": {
                "classifier": experiment.fingerprint or experiment.name,
                "against": other and (other.fingerprint or other.name),
                "data": f"{digest(contents, gold.tolist(), corpus.groups):016x}",
            },
        }
        folder = _folder.claim(out, identity)

        model = Model(experiment.model, labels, range(len(labels)), corpus, explainer)
        second = other and Model(other.model, labels, columns, corpus, explainer)
        cues = shortlist(model, screen(model, candidates(model, gold, top)), gold, top)
        tested = _experiments.run(model, cues, insertions)
        ranked = by_suspicion(model, _experiments.confirmed(model, tested), gold)
        records = [_record(model, each, gold) for each in ranked]
        summary: Record = {
            "format": FORMAT,
            "run": None,
            "shortcuts": records,
            "tested": len(tested),
            "classifier": _about(model, gold),
            "data": {
                "source": experiment.dataset.name,
                "split": experiment.split,
                "documents": len(corpus.documents),
                "labelled": int((gold >= 0).sum()),
            },
            "against": None,
        }
        if second:
            cues = _against.cues_to_compare(model, second, cues, gold, top)
            words = _against.compared(model, second, cues, insertions)
            by_name = {(each["text"], each["label"]): each for each in words}
            for record in records:
                own = by_name[record["text"], record["label"]]
                record["against"] = own["against"] | {"change": own["change"]}
            summary["against"] = _about(second, gold) | {
                "changed": _against.changed(model, second, gold),
                "words": sorted(words, key=lambda each: -abs(each["difference"] or 0)),
            }
        summary |= identity | {"notices": list(notices)}
        return Shortcuts(summary if folder is None else _folder.save(folder, summary))


def _check(explainer: Any, top: object, insertions: object, options: xgame.Keywords) -> None:
    for flag, value, least in (("--top", top, 1), ("--insertions", insertions, 20)):
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
            raise UsageError(
                f"{flag} must be a whole number, {least} or more, but it is {value!r}."
            )
    names = list(explainer.values()) if isinstance(explainer, Mapping) else split_items(explainer)
    if explainer is not None and (len(names) != 1 or names == ["all"]):
        raise UsageError("shortcuts takes one explainer. Name one, or drop --explainer.")
    if options.get("precision", "fp32") != "fp32":
        raise UsageError("The search for shortcuts runs in fp32. Drop the option precision.")


def _corpus(experiment: Experiment) -> Corpus:
    split = experiment.dataset.splits[experiment.split]
    corpus = Corpus(experiment.dataset, experiment.split, experiment.seed)
    if len(experiment.dataset.splits) > 1:
        notice(f"Searched the {experiment.split} split.")
    if (size := len(split.documents)) < split.total:
        notice(
            f"Took a sample of {size:,} of the {split.total:,} documents. --limit sets its size."
        )
    if copies := size - len(corpus.documents):
        notice(f"Left out {copies:,} documents that repeat another.")
    if any(each.query for each in corpus.documents):
        notice("Only the text is searched and edited. The query stays as it is.")
    return corpus


def _classifier(experiment: Experiment) -> BatchedModel:
    if "classes" not in experiment.model.offers:
        raise UsageError(f"{experiment.name} is not a classifier. shortcuts needs one.")
    return experiment.model


def _second(against: Any, first: Experiment, options: xgame.Keywords) -> Experiment:
    """Load the second model. It gets the first's dataset, whose columns set the order of a pair."""
    own = {"revision", "subfolder"}
    loading: Any = {
        key: value
        for key, value in options.items()
        if hasattr(xgame.ClassifierOptions, key) and key not in own
    }
    with collecting_notices(quiet=True):
        experiment = Experiment(against, ["a text"], **loading)
    experiment.dataset = first.dataset
    _classifier(experiment)
    return experiment


def _about(model: Model, gold: Indexes) -> Record:
    hits = (model.decisions == gold)[(gold >= 0) & (model.decisions >= 0)]
    return {
        "name": model.batched.name,
        "explainer": model.explainer,
        "accuracy": float(hits.mean()) if len(hits) else None,
        "truncated": model.truncated,
    }


def _record(model: Model, tested: Tested, gold: Indexes) -> Record:
    cue, labelled = tested.cue, bool((gold >= 0).any())
    return {
        "text": model.corpus.text(cue.phrase),
        "label": model.labels[cue.label],
        "documents": model.corpus.counts[cue.phrase],
        **tested.inserted.figures(),
        "place": cue.place,
        "removal": tested.removed.figures(),
        "errors": Errors.of(model, cue, gold).figures() if labelled else None,
        "unwarranted": unwarranted(model, tested, gold) if labelled else None,
        "against": None,
        "examples": list(_examples(model, tested, gold)),
    }


def _examples(model: Model, tested: Tested, gold: Indexes) -> Iterator[Record]:
    """The first flips of each kind. ``text`` is the one of the two that holds the phrase."""
    for kind, flips in (("removed", tested.removed), ("inserted", tested.inserted)):
        for edit in [flips.edits[i] for i in np.flatnonzero(flips.flipped)[:_EXAMPLES]]:
            original, label = model.corpus.documents[edit.document], gold[edit.document]
            pair = (original, edit.edited) if kind == "removed" else (edit.edited, original)
            yield {
                "edit": kind,
                "text": pair[0].text,
                "spans": [list(span) for span in edit.spans],
                "without": pair[1].text,
                "query": original.query,
                "gold": model.labels[label] if label >= 0 else None,
                "before": decided(model, original),
                "after": decided(model, edit.edited),
            }
