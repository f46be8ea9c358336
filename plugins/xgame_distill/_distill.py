"""`distill`: train the explainer, save it, and score the saved file on other documents."""

import os
from collections.abc import Mapping
from dataclasses import replace
from itertools import compress
from pathlib import Path
from statistics import median
from typing import Any, Unpack

import numpy as np

import xgame
from xgame import Document, Run, UsageError, XgameError
from xgame.toolkit import (
    Experiment,
    Input,
    Layout,
    RequestedExplainers,
    TooFew,
    fit_explainer,
    limited,
    parse_ks,
    split_items,
    write_file,
)
from xgame_distill import _file
from xgame_distill._explainer import COPIES, DOCUMENTS, Distilled, Fitted

_HELD_OUT, _FEWEST = 60, 10
_AFFORDABLE = 60
"""Leave-one-out is a default for comparison on texts of up to this many units."""
_EVALUATION_OPTIONS = ("batch_size", "batch_tokens", "precision", "seed")


@limited
def distill(
    classifier: Any = None,
    data: Any = None,
    out: str | os.PathLike[str] = "distilled.json",
    *,
    explainers: Any = None,
    k: float | str | None = None,
    unit: str = "word",
    task: Any = None,
    documents: int = DOCUMENTS,
    copies: int = COPIES,
    cache: bool = True,
    **options: Unpack[xgame.Keywords],
) -> Run:
    """Train `distilled` into the file ``out``, and return its fidelity on held-out documents.

    It is trained on ``documents`` documents of the train split, or else of one part of the data,
    with ``copies`` perturbed copies of each. It is compared with ``explainers``: by default the
    one-pass ones, and on short texts leave-one-out. The other arguments are those of
    `xgame.evaluate`.
    """
    path = Path(out).expanduser()
    learner = Distilled(None, documents, copies)
    ks = parse_ks(k, unit)
    _check_output(path)
    others = _by_name(explainers)
    experiment = Experiment(classifier, data, task=task, **options)
    training, held_out = _split(Layout.of(experiment.dataset, experiment.seed), 2 * documents)
    fitted = fit_explainer(learner, experiment.model, training, unit, experiment.seed)
    assert isinstance(fitted, Fitted)
    learnt = fitted.for_model(experiment.name, experiment.classifier)
    write_file(path, learnt.to_json())
    xgame.notice(f"Saved the explainer, trained on {learnt.documents} documents, in {path}")
    if not others:
        units = median(len(Input.of(each, None, unit).spans) for each in held_out[:_HELD_OUT])
        others = _by_name("default,leave-one-out" if units <= _AFFORDABLE else "default")
    others.pop("distilled", None)  # That row is the saved file.
    rows = {"distilled": f"distilled:file={path}"} | others
    given: Any = {name: value for name, value in options.items() if name in _EVALUATION_OPTIONS}
    metric = f"fidelity:documents={_HELD_OUT}"
    run = xgame.evaluate(
        experiment.classifier, held_out, rows, k=ks, unit=unit, metric=metric, cache=cache, **given
    )
    # The evaluation got a list of documents, which does not know its source.
    summary = run.to_dict()
    summary["data"] |= {"source": experiment.dataset.name, "split": experiment.split}
    return Run(summary, run.documents)


def _by_name(explainers: Any) -> dict[str, Any]:
    """The explainers, by the name to show. A wrong name is refused here, before any work."""
    if not isinstance(explainers, Mapping):
        explainers = {str(each): each for each in split_items(explainers)}
    RequestedExplainers(explainers)
    return dict(explainers)


def _check_output(path: Path) -> None:
    """Refuse a path that cannot be written, or holds anything but a distilled explainer."""
    if path.exists():
        try:
            _file.read(path)
        except XgameError as error:
            raise UsageError(
                f"{path} exists, and is not a distilled explainer. Name a new file with --out."
            ) from error
    folder = next(each for each in path.absolute().parents if each.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise XgameError(f"Cannot write {path} into {folder}. Choose another --out.")


def _split(layout: Layout, most: int) -> tuple[list[Document], list[Document]]:
    """The training documents, and the held-out ones. Near-duplicates stay on one side."""
    documents = [replace(each, label=None) for each in layout.documents]
    if layout.training:
        return documents[layout.scored :], documents[: layout.scored]
    groups = np.unique(layout.groups)
    if len(groups) < 2 * _FEWEST:
        raise TooFew(
            f"xgame distill needs {2 * _FEWEST} distinct documents, half to learn from and half to "
            f"score, but the data has {len(groups)}. Add more; 120 are enough."
        )
    trains = np.isin(layout.groups, groups[: min(most, len(groups) // 2)])
    return list(compress(documents, trains)), list(compress(documents, ~trains))
