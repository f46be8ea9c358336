"""`evaluate`: from the user's arguments to a Run."""

import os
from collections.abc import Callable, Iterable
from typing import Any, Unpack

from xgame._base.errors import UsageError
from xgame._base.feedback import notice
from xgame._base.options import DEFAULT_K, Keywords
from xgame._base.protocols import RANDOM, Layperson
from xgame._base.units import WORD, parse_ks
from xgame._cache.run_cache import RunCache
from xgame._data.folds import Layout
from xgame._data.labels import match_labels
from xgame._engine.engine import Setup, evaluate_explainers
from xgame._engine.metrics import CSR, Metrics, parse_metrics, supported
from xgame._explain.explainers import Explainers, RequestedExplainers
from xgame._explain.runtime import Runtime
from xgame._model.experiment import Experiment
from xgame._model.tasks import BatchedTask, facing
from xgame._plugins.names import build
from xgame._results.evaluation import Evaluation
from xgame._results.run import Run
from xgame._run.budget import Budget
from xgame._run.context import RunContext
from xgame._run.shared_model import SharedModel

_USUAL_LAYPERSON = "vectors"
_SCORES = {"output": "log-odds of the predicted class", "pooling": "sum of a word's tokens"}


def evaluate(
    classifier: Any = None,
    data: Any = None,
    explainers: Explainers = None,
    *,
    k: float | str | Iterable[float | str] | None = DEFAULT_K,
    unit: str = WORD,
    layperson: str | Layperson | type[Layperson] = "vectors",
    metric: Metrics = None,
    task: str | Callable[..., Any] | None = None,
    audit: bool = False,
    budget: str | float | Budget | None = None,
    cache: bool = True,
    out: str | os.PathLike[str] | bool | None = None,
    name: str | None = None,
    workers: int | None = None,
    ray: str | None = None,
    executor: Any = None,
    **options: Unpack[Keywords],
) -> Run:
    """Find the explainer to use for a model: by fidelity, and by how well it conveys decisions.

    Args:
        classifier: a spec as on the command line, a Classifier, a Task, or a model that a plugin
            wraps.
        data: a path, a list of texts or Documents, a table, or a dict of these by split.
        explainers: names, Explainers or functions; or a dict of them, by the name to show.
        k: how many units a message may hold, or a share such as "10%"; several make a sweep. By
            default 5 words, 3 phrases, or 1 sentence or paragraph.
        unit: "word", "phrase", "sentence" or "paragraph".
        layperson: a name or a Layperson. A task may have a default of its own.
        metric: names, Metrics or functions; or a dict of them by name. By default csr and
            fidelity, as far as they apply.
        task: the name of a plugin's task, or its loader, for a model that does not classify.
        audit: add the costlier checks and measures.
        budget: seconds, or a text such as "5m". As many documents are used as fit into it.
        cache: whether to reuse results from the disk, and keep new ones there.
        out: the run folder to write; True for a new one under ``xgame-runs``.
        name: what reports, tables and figures call the run. It changes no result.
        workers: the number of Ray actors that share the model's work.
        ray: the address of a Ray cluster. Without it, ``workers`` run on this machine.
        executor: in place of Ray, the name of a plugin's executor, or an object with ``map``.
        **options: the other flags of ``xgame evaluate``, such as ``limit``, ``seed``, ``labels``
            and ``precision``.
    """
    ks = parse_ks(k, unit)
    with RunContext(
        budget=budget, cache=cache, out=out, name=name, workers=workers, ray=ray, executor=executor
    ) as context:
        # Whatever can be refused quickly is refused before a model loads.
        requested = RequestedExplainers(explainers)
        asked = parse_metrics(metric) if metric else None
        wants_csr = asked is None or any(each.name == CSR for each in asked)
        if not wants_csr and layperson != _USUAL_LAYPERSON:
            notice("The layperson has no effect without csr in --metric.")
        reader = _layperson(layperson) if wants_csr and layperson != _USUAL_LAYPERSON else None
        experiment = (
            classifier._experiment(data, task, options)
            if isinstance(classifier, SharedModel)
            else Experiment(classifier, data, task=task, **options)
        )
        dataset, layout = experiment.dataset, Layout.of(experiment.dataset, experiment.seed)
        model, gold = experiment.model, {}
        if isinstance(model, BatchedTask):
            layperson = layperson if reader else model.abilities.layperson or layperson
            if model.abilities.explains_query:
                for split in dataset.splits.values():
                    split.documents = facing(model, split.documents)
                layout = Layout.of(dataset, experiment.seed)
        else:
            gold = dict(match_labels(dataset, model.labels, experiment.label_map))
        labelled = any(gold.get(each.label or "") for each in layout.documents)
        offers = dataset._offers | ({"gold-labels"} if labelled else set())
        chosen = [each for each in requested.supported_by(model, offers) if each.name != RANDOM]
        metrics = [each for each in supported(asked, model.offers | offers) if each.name != CSR]
        if isinstance(model, BatchedTask) and not model.abilities.has_answers and wants_csr:
            reason = f"There is no CSR for {model.name}: {model.abilities.why_no_csr}."
            if asked:
                raise UsageError(f"{reason} Drop csr from --metric.")
            notice(reason)
            wants_csr = False
        reader = reader or _layperson(layperson) if wants_csr else None
        reader_name = (
            layperson
            if isinstance(layperson, str)
            else getattr(reader, "name", type(reader).__name__)
        )
        setup = Setup(chosen, reader, reader_name if reader else None, metrics, gold, audit, unit)
        settings = {
            "classifier": model.name,
            "details": model.abilities.details,
            "precision": model.options.precision,
            "explainers": [each.name for each in chosen],
            "k": ks,
            "layperson": setup.layperson_name,
            "metrics": sorted([CSR] * wants_csr + [each.typed for each in metrics]),
            "limit": experiment.limit,
        } | ({} if unit == WORD else {"unit": unit})
        if not isinstance(model, BatchedTask):
            settings |= {"labels": model.labels, "label_map": experiment.label_map}
            settings |= {"query_first": model.options.query_first, "scores": _SCORES}

        def on(cache: RunCache | None, part: Layout) -> Evaluation:
            runtime = Runtime(model, ks, experiment.seed, cache, context.mapper, budget is None)
            return evaluate_explainers(setup, runtime, part)

        return context.run(on, dataset, layout, settings, model.fingerprint)


def _layperson(given: Any) -> Layperson:
    if not isinstance(found := build("laypeople", given), Layperson):
        raise UsageError(f"{given!r} is not a layperson: it needs fit and predict.")
    return found
