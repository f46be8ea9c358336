"""`evaluate`: from the user's arguments to a Run."""

import os
from collections.abc import Iterable
from typing import Any

from xgame._base.errors import UsageError
from xgame._base.options import whole_number
from xgame._base.protocols import RANDOM, Layperson
from xgame._data.folds import Layout
from xgame._data.labels import match_labels
from xgame._explain.entrants import Lineup, enter
from xgame._explain.running import Runner
from xgame._explain.work import Work
from xgame._game.arena import Arena
from xgame._game.match import Match
from xgame._model.tasks import Task
from xgame._plugins.names import build
from xgame._results.run import Run

_SCORES = {"output": "log-odds of the predicted class", "pooling": "sum of a word's tokens"}


def evaluate(
    classifier: Any = None,
    data: Any = None,
    explainers: Any = None,
    *,
    k: int | Iterable[int] = 5,
    layperson: Any = "vectors",
    audit: bool = False,
    budget: Any = None,
    cache: bool = True,
    out: str | os.PathLike[str] | bool | None = None,
    workers: int | None = None,
    ray: str | None = None,
    executor: Any = None,
    **options: Any,
) -> Run:
    """Score how well explainers convey a classifier's decisions.

    Args:
        classifier: a spec as on the command line, a Classifier, or a model that a plugin wraps.
        data: a path, a list of texts or Documents, a table, or a dict of these by split.
        explainers: names, Explainers or functions; or a dict of them, by the name to show.
        k: how many words a message may hold; several make a sweep.
        layperson: a name or a Layperson.
        audit: add the costlier checks and measures.
        budget: seconds, or a text such as "5m". As many documents are used as fit into it.
        cache: whether to reuse results from the disk, and keep new ones there.
        out: the run folder to write; True for a new one under ``xgame-runs``.
        workers: the number of Ray actors that share the model's work.
        ray: the address of a Ray cluster. Without it, ``workers`` run on this machine.
        executor: in place of Ray, the name of a plugin's executor, or an object with ``map``.
        **options: the other flags of ``xgame evaluate``, such as ``limit``, ``seed``, ``labels``
            and ``precision``.
    """
    ks = _ks(k)
    with Arena(
        budget=budget, cache=cache, out=out, workers=workers, ray=ray, executor=executor
    ) as arena:
        # Whatever can be refused quickly is refused before a model loads.
        lineup, reader = Lineup(explainers), build("laypeople", layperson)
        if not isinstance(reader, Layperson):
            raise UsageError(f"{layperson!r} is not a layperson: it needs fit and predict.")
        task = Task(classifier, data, **options)
        dataset, layout = task.dataset, Layout.of(task.dataset, task.seed)
        model, label_map = task._model, task._reading.mapped_labels()
        labels = match_labels(dataset, model.labels, label_map)
        labelled = any(labels.get(each.label or "") for each in layout.documents)
        offers = dataset._offers | ({"gold-labels"} if labelled else set())
        entrants = [each for each in lineup.against(model, offers) if each.name != RANDOM]
        name = layperson if isinstance(layperson, str) else type(reader).__name__
        settings = {
            "classifier": model.name,
            "labels": model.labels,
            "label_map": label_map,
            "details": getattr(model.classifier, "details", None),
            "query_first": model.options.query_first,
            "precision": model.options.precision,
            "explainers": [entrant.name for entrant in entrants],
            "k": ks,
            "layperson": name,
            "limit": task.limit,
            "scores": _SCORES,
        }
        work = Work(model, [*entrants, enter(RANDOM)], ks, task.seed)
        runner = Runner(arena._memory, arena._mapper)
        match = Match(work, labels, reader, name, runner, audit, forecasts=budget is None)
        return arena.play(match.play, dataset, layout, settings, model.fingerprint())


def _ks(k: int | Iterable[int]) -> list[int]:
    given: list[object] = list(k) if isinstance(k, Iterable) and not isinstance(k, str) else [k]
    return sorted({whole_number("k", each, 0) for each in given or [k]})
