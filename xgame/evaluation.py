"""`evaluate`: from the user's arguments to a Run."""

import os
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from xgame import budget as budgets
from xgame import store
from xgame.cache import Cache, default_path
from xgame.data import Dataset
from xgame.data.labels import match_labels
from xgame.data.sampling import sample
from xgame.documents import digest
from xgame.entrants import RANDOM, Lineup, enter
from xgame.errors import TooFew, UsageError, XgameError
from xgame.explaining import Work
from xgame.feedback import collecting_notices, notice, remark
from xgame.folds import Layout, lay_out
from xgame.match import Match, play
from xgame.memory import Memory, document_key
from xgame.names import build
from xgame.options import whole_number
from xgame.protocols import Layperson
from xgame.run import Run, Unsaved
from xgame.running import Runner
from xgame.scoring import Record
from xgame.tasks import Task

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
    ks, time = _ks(k), None if budget is None else budgets.Budget.of(budget)
    with collecting_notices() as notices, ExitStack() as stack:
        # Whatever can be refused quickly is refused before a model loads.
        lineup, reader = Lineup(explainers), build("laypeople", layperson)
        if not isinstance(reader, Layperson):
            raise UsageError(f"{layperson!r} is not a layperson: it needs fit and predict.")
        sharer = choose_executor(executor, workers, ray, stack)
        task = Task(classifier, data, _layout, **options)
        model, dataset, layout = task.model, task.dataset, _layout(task.dataset)
        gold = match_labels(dataset, layout, model.labels, task.options.mapped_labels())
        offers = dataset.offers | ({"gold-labels"} if any(gold) else set())
        entrants = [each for each in lineup.against(model, offers) if each.name != RANDOM]
        work = Work(model, [*entrants, enter(RANDOM)], ks, task.options.seed)
        name = layperson if isinstance(layperson, str) else type(reader).__name__
        identity = _identity(task, work, layout, gold, name, time)
        folder = claim_folder(out, identity)
        memory = None
        if cache or time:
            memory = Memory(Cache(default_path() if cache else None))
            stack.callback(memory.cache.close)
            if folder is not None or time:
                memory.run = [identity, str(folder.resolve()) if folder else os.urandom(8).hex()]
        runner = Runner(memory, map if sharer is None else sharer.map)
        match = Match(dataset, work, reader, name, runner, audit, forecasts=time is None)
        found = play(match, layout, gold) if time is None else _within(time, match, layout, gold)
        run = finished(Run(found[0] | identity | {"notices": notices}, found[1]), folder)
        if memory is not None:
            memory.finish()
    return run


def finished(run: Run, folder: Path | None) -> Run:
    """The run, saved if there is a folder. An error in saving still carries the results."""
    try:
        if folder is not None:
            run.save(folder)
    except XgameError as error:
        raise Unsaved(str(error), run) from error
    return run


def _ks(k: int | Iterable[int]) -> list[int]:
    given: list[object] = list(k) if isinstance(k, Iterable) and not isinstance(k, str) else [k]
    return sorted({whole_number("k", each, 0) for each in given or [k]})


def _layout(dataset: Dataset) -> Layout:
    return lay_out({name: split.documents for name, split in dataset.splits.items()})


def choose_executor(given: Any, workers: int | None, ray: str | None, stack: ExitStack) -> Any:
    if workers is not None or ray is not None:
        if given is not None:
            raise UsageError("Give either an executor, or workers and ray, and not both.")
        count = "" if workers is None else f":workers={whole_number('--workers', workers, 1)}"
        given = "ray" + count + ("" if ray is None else f":address={ray}")
    executor: Any = None if given is None else build("executors", given)
    if executor is not given and hasattr(executor, "close"):
        stack.callback(executor.close)
    return executor


def _identity(
    task: Task, work: Work, layout: Layout, gold: list[str | None], layperson: str, time: Any
) -> Record:
    """What makes two runs the same run."""
    model = work.model
    settings = {
        "classifier": model.name,
        "labels": model.labels,
        "details": getattr(model.classifier, "details", None),
        "query_first": model.options.query_first,
        "precision": model.options.precision,
        "explainers": [entrant.name for entrant in work.entrants[:-1]],
        "k": work.ks,
        "layperson": layperson,
        "limit": task.options.limit,
        "budget": time and time.seconds,
        "seed": work.seed,
        "scores": _SCORES,
    }
    contents = sorted(
        digest(document_key(document).hex(), document.label, gold[i], i < layout.scored)
        for i, document in enumerate(layout.documents)
    )
    fingerprints = {"classifier": model.fingerprint(), "data": f"{digest(contents):016x}"}
    return {"settings": settings, "fingerprints": fingerprints}


def claim_folder(out: str | os.PathLike[str] | bool | None, identity: Record) -> Path | None:
    if out is None or out is False:
        return None
    folder = store.default_folder(identity) if out is True else Path(out)
    store.check_free(folder, identity)
    return folder


def _within(time: budgets.Budget, match: Match, layout: Layout, gold: list[str | None]) -> Any:
    """Play on the largest sample that fits. A run that is repeated keeps its sample."""
    memory, seed = match.runner.memory, match.work.seed
    assert memory is not None
    labels = dict(zip(layout.documents, gold, strict=True))
    splits = {name: match.dataset.splits[name].documents for name in layout.splits}
    most, key = max(map(len, splits.values())), ("budget", memory.run)

    def attempt(size: int, last: bool) -> tuple[Any, float]:
        if last:
            memory.keep(key, size)
        else:
            remark(f"Timing a pilot on {size:,} documents.")
        with collecting_notices(quiet=True) as said:
            try:
                part = lay_out({name: sample(each, size, seed) for name, each in splits.items()})
                summary, documents, seconds = play(
                    match, part, [labels.get(d) for d in part.documents]
                )
            except TooFew:
                if size == most:
                    raise
                return None, 0.0
        return (summary, documents, said, size), seconds

    chosen = memory.recall(key)
    found = attempt(chosen, True)[0] if chosen else None
    summary, documents, said, size = found or budgets.spend(time, most, attempt)
    memory.keep(key, size)
    for text in said:
        notice(text)
    if size < most:
        notice(
            f"The budget allowed a sample of {size:,} documents per split, as --limit {size} would."
        )
    if time.left < -0.2 * time.seconds:
        remark(f"The run took {-time.left:,.0f} seconds more than its budget.")
    return summary, documents
