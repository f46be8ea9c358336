"""`benchmark`: a run for each classifier, dataset and seed, and their summary."""

import gc
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, product
from numbers import Integral
from pathlib import Path
from typing import Any

import xgame
from xgame import Run, SharedModel, UsageError, XgameError, notice
from xgame.toolkit import blaming, check_limit, digest
from xgame_benchmark import _result
from xgame_benchmark._progress import Progress
from xgame_benchmark._ranks import ranks
from xgame_benchmark._result import Benchmark, Place
from xgame_benchmark._seeds import Record, Seeds
from xgame_benchmark._verdict import conclude
from xgame_report.wording import short_names, slug

_MODEL_OPTIONS = {"task", *xgame.ClassifierKeywords.__annotations__}


@dataclass(frozen=True)
class _Named:
    sources: dict[str, Any]
    titles: dict[str, str]
    """What tables call each: the user's name for it, or its spec without local folders."""


def benchmark(
    classifiers: Any,
    data: Any,
    explainers: Any = None,
    *,
    seeds: int | Iterable[int] = (0, 1, 2),
    out: Place | None = None,
    name: str | None = None,
    **options: Any,
) -> Benchmark:
    """Evaluate explainers for each classifier, on each dataset, with each seed.

    A run that fails gets a notice and is listed in `Benchmark.failures`. If all fail, it raises.

    Args:
        classifiers: a list of what `xgame.evaluate` takes as one, or a dict of them by name.
        data: a list or a dict of datasets. Wrap one that is itself a list or a dict in a list.
        explainers: as for `xgame.evaluate`.
        seeds: the random seeds. Each classifier and dataset gets a run with each.
        out: the folder for the runs, the report and the table. With it, the same call resumes
            after an interruption or a failure.
        name: what the report, the table and the runs are called.
        **options: the other arguments of `xgame.evaluate`. ``budget`` is for each run.
    """
    if "seed" in options:
        raise UsageError("A benchmark has several seeds. Write seeds=[...] in place of seed=.")
    models, sources, seeds = _named(classifiers, "classifier"), _named(data, "data"), _seeds(seeds)
    for key, value in (options | {"seed": seeds}).items():  # Or every run would fail.
        check_limit(key, value, f"--{key.replace('_', '-')}")
    options |= {"explainers": explainers, "name": name}
    options = {key: [*x] if isinstance(x, Iterator) else x for key, x in options.items()}
    if (budget := options.get("budget")) is not None:  # Its time counts from each run's start.
        options["budget"] = getattr(budget, "seconds", budget)
    folder = None if out is None else Path(out)
    earlier = _result.load(folder) if folder and (folder / _result.SUMMARY).exists() else None
    progress = Progress(folder) if folder else None
    done, failures = list[tuple[Record, Run]](), list[Record]()
    total = len(models.sources) * len(sources.sources) * len(seeds)
    only_usage_errors = True
    for classifier, source in models.sources.items():
        model = SharedModel(source)
        for dataset, seed in product(sources.sources, seeds):
            cell = {"classifier": classifier, "data": dataset, "seed": seed}
            notice(f"Run {len(done) + len(failures) + 1} of {total}: {_describe(cell)}.")
            try:
                with blaming("The run"):
                    given = sources.sources[dataset]
                    run = _run(model, given, options | {"seed": seed}, _run_folder(cell), progress)
                done.append((cell | {"run": _run_folder(cell)}, run))
            except XgameError as error:
                only_usage_errors &= isinstance(error, UsageError)
                failures.append(cell | {"error": str(error)})
                notice(f"The run of {_describe(cell)} failed, and is left out. {error}")
        del model
        gc.collect()  # One model at a time is in memory.
    if not done:
        kind = UsageError if only_usage_errors else XgameError
        raise kind(f"No run finished.\n{causes(failures)}")
    titles = {"classifiers": models.titles, "data": sources.titles}
    found = Benchmark(_summary(done, failures, titles, seeds, folder), [run for _, run in done])
    if folder and progress:
        _result.save(found, folder, earlier)
        if not failures:
            progress.clear()
    return found


def causes(failures: Sequence[Record]) -> str:
    """A line for each distinct error, with the runs that it ended."""
    lines = []
    for error in dict.fromkeys(each["error"] for each in failures):
        own = (each for each in failures if each["error"] == error)
        places = (
            f"{classifier} on {data}, seed {', '.join(str(each['seed']) for each in cells)}"
            for (classifier, data), cells in groupby(own, lambda x: (x["classifier"], x["data"]))
        )
        lines.append(f"- {'; '.join(places)}: {error}")
    return "\n".join(lines)


def _run(
    model: SharedModel, data: Any, options: Record, place: str, progress: Progress | None
) -> Run:
    if progress is None:
        return xgame.evaluate(model, data, **options)
    spec = model.source if isinstance(model.source, str | os.PathLike) else None
    key = progress.key(spec, data, options)
    loading = {option: options[option] for option in _MODEL_OPTIONS & options.keys()}
    if (run := progress.finished(place, key)) and model.repeats(run, **loading):
        notice("It is finished already.")
        return run
    run = xgame.evaluate(model, data, out=progress.folder / place, **options)
    progress.add(place, key, run)
    return run


def _summary(
    done: Sequence[tuple[Record, Run]],
    failures: list[Record],
    titles: Record,
    seeds: list[int],
    folder: Path | None,
) -> Record:
    by_place = groupby(done, lambda pair: (pair[0]["classifier"], pair[0]["data"]))
    blocks = [Seeds(*place, [run for _, run in own]) for place, own in by_place]
    runs = [summary for block in blocks for summary in block.summaries]
    table = [row for block in blocks for row in block.rows()]
    if not table:
        raise XgameError("No metric has a value in any run. Choose another --metric, or lower -k.")
    typed = (re.split(r":[\w-]+=", each["settings"]["layperson"] or "")[0] for each in runs)
    summary = {
        "format": _result.FORMAT,
        "name": runs[0]["name"],
        "folder": folder and str(folder),
        "runs": [each["run"] for each in runs],
        "table": table,
        "ranks": list(ranks(blocks, table)),
        "cells": [cell for cell, _ in done],
        "failures": failures,
        "titles": titles,
        "settings": {
            "seeds": seeds,
            "k": runs[0]["settings"]["k"],
            "unit": runs[0]["unit"],
            "tasks": list(dict.fromkeys(each["task"] for each in runs)),
            "layperson": ", ".join(short_names(filter(None, typed)).values()) or None,
            "pairs": any(next(run.documents())["query"] is not None for _, run in done),
        },
        "notices": list(dict.fromkeys(text for each in runs for text in each["notices"])),
    }
    no_csr = {
        block.classifier: note.partition(": ")[2]
        for block in blocks
        for note in block.summaries[0]["conclusion"]["notes"]
        if note.startswith("There is no CSR")
    }
    return summary | {"conclusion": conclude(summary, runs[0]["conclusion"]["k"], no_csr)}


def _named(given: Any, what: str) -> _Named:
    if isinstance(given, Mapping) and given:
        return _Named({str(k): x for k, x in given.items()}, {str(k): str(k) for k in given})
    items = list(given) if isinstance(given, list | tuple | Mapping | Iterator) else [given]
    if not items or any(each is None for each in items):
        raise UsageError(f"Name at least one --{what}.")
    names = [
        os.fspath(each) if isinstance(each, str | os.PathLike) else f"{what} {number + 1}"
        for number, each in enumerate(items)
    ]
    places = [os.path.realpath(name) if os.path.exists(name) else name for name in names]
    for name, place in zip(names, places, strict=True):
        if places.count(place) > 1:
            raise UsageError(f"--{what} names {name} twice. Keep one of the two.")
    return _Named(dict(zip(names, items, strict=True)), short_names(names))


def _seeds(given: int | Iterable[int]) -> list[int]:
    seeds: list[Any] = list(given) if isinstance(given, Iterable) else [given]
    whole = all(isinstance(each, Integral) and int(each) >= 0 for each in seeds)
    if not seeds or not whole or len(set(seeds)) < len(seeds):
        raise UsageError(f"--seeds takes distinct whole numbers, as in 0,1,2, not {seeds}.")
    return [int(each) for each in seeds]


def _run_folder(cell: Record) -> str:
    """The run's folder inside the benchmark's. It is the same whatever other runs there are."""
    names = cell["classifier"], cell["data"]
    parts = [slug(short_names([name])[name])[:30].strip("-") for name in names]
    return (
        f"runs/{'-'.join(filter(None, [*parts, f'{digest(names) >> 32:08x}']))}-seed{cell['seed']}"
    )


def _describe(cell: Record) -> str:
    return f"{cell['classifier']} on {cell['data']}, seed {cell['seed']}"
