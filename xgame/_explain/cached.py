"""Does an ExplainJob on many inputs: what the cache lacks, shard by shard, keeping each result."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from xgame._base.feedback import notice, remark
from xgame._cache.predictions import Prediction
from xgame._cache.run_cache import Namespace, RunCache, input_key
from xgame._explain.forecast import pilot_first
from xgame._explain.job import ExplainJob, Shard
from xgame._explain.outputs import Cost, Explained, ExplainerOutput
from xgame._model.inputs import Input
from xgame._model.model import Floats

Compute = Callable[[Iterable[Shard], Sequence[int], int], Iterable[Explained]]
"""From shards, their sizes and their number of documents, to the job's result for each."""
Missing = Mapping[int, tuple[bool, tuple[str, ...]]]
"""By input: whether its logits are missing, and the ``scores_id`` that are."""

_SPOT_CHECKS = 8


def explain_cached(
    job: ExplainJob,
    inputs: Sequence[Input],
    logits: Floats | None,
    cache: RunCache | None,
    compute: Compute,
) -> Explained:
    """The outputs are by the explainers' names. ``compute`` is called only if it has to be."""
    stored = _Stored(job, inputs, cache)
    if cache and not stored.still_holds(compute):
        remark("The model or an explainer has changed since this run was stopped.")
        cache.clear_temporary()
    whole, missing = stored.load(logits)
    plan = list(_plan(job, inputs, missing))
    shards = (
        ([inputs[i] for i in part], None if fresh else whole.logits[part], ids)
        for part, (fresh, ids) in plan
    )
    sizes = [sum(inputs[i].length for i in part) for part, _ in plan]
    results = compute(shards, sizes, sum(not inputs[i].position for i in missing)) if plan else ()
    for result, (part, (fresh, _)) in zip(results, plan, strict=True):
        whole.merge(result, part)
        stored.save(result, part, fresh)
    for text in chain(whole.notices, *(output.notices for output in whole.outputs.values())):
        notice(text)
    return replace(whole, outputs={e.key: whole.outputs[e.scores_id] for e in job.explainers})


def _plan(
    job: ExplainJob, inputs: Sequence[Input], missing: Missing
) -> Iterator[tuple[list[int], tuple[bool, tuple[str, ...]]]]:
    """The shards are cut as if nothing were cached, so that resuming changes no batch."""
    shards = job.model.shards(inputs) if missing else []
    for shard in pilot_first(shards, [each.length for each in inputs]):
        alike = defaultdict(list)
        for i in shard:
            if i in missing:
                alike[missing[i]].append(i)
        yield from ((indexes, wanted) for wanted, indexes in alike.items())


class _Stored:
    """A job's entries in the cache."""

    def __init__(self, job: ExplainJob, inputs: Sequence[Input], cache: RunCache | None) -> None:
        self._job, self._inputs, self._cache = job, inputs, cache
        self._keys = [input_key(each) for each in inputs] if cache else []
        self._predictions = cache.namespace(job.model) if cache else None
        self._scores: dict[str, Namespace] = {}
        self._seedless: dict[str, Namespace] = {}
        """For the scores that took no random numbers, which serve every seed."""
        for name, config in job.distinct.items() if cache else ():
            known, described = config.fingerprint
            asked = list(config.ks_to_run(job.ks).items()), config.draws, config.hide
            seeds = job.seed, (job.seed if config.learns else None)
            for into, seed in zip((self._scores, self._seedless), seeds, strict=True):
                parts = job.model, described, asked, seed
                if cache and (found := cache.namespace(*parts, known=known)):
                    into[name] = found

    def _get(self, name: str | None) -> dict[int, bytes]:
        """By index: the entries of a ``scores_id``, or with None the predictions."""
        namespace = self._predictions if name is None else self._scores.get(name)
        if self._cache is None or namespace is None:
            return {}
        found = self._cache.database.get(namespace.name, self._keys)
        if name is not None and self._seedless[name] != namespace:
            found |= self._cache.database.get(self._seedless[name].name, self._keys)
        return {i: found[key] for i, key in enumerate(self._keys) if key in found}

    def load(self, logits: Floats | None) -> tuple[Explained, Missing]:
        count, job = len(self._inputs), self._job
        known = np.empty((count, len(job.model.labels))) if logits is None else logits.copy()
        whole = Explained(known, Cost(), {name: ExplainerOutput() for name in job.distinct})
        predictions = self._get(None) if logits is None else {}
        for i, packed in predictions.items():
            prediction = Prediction.unpacked(packed)
            whole.logits[i] = prediction.logits
            whole.cost += Cost(prediction.seconds, 1)
        absent = defaultdict(list)
        for name, output in whole.outputs.items():
            found = self._get(name)
            for i in range(count):
                if i in found:
                    output.merge(ExplainerOutput.unpacked(found[i]), [i], count)
                else:
                    absent[i].append(name)
        wanted = ((logits is None and i not in predictions, tuple(absent[i])) for i in range(count))
        return whole, {i: each for i, each in enumerate(wanted) if any(each)}

    def save(self, result: Explained, indexes: Sequence[int], with_logits: bool) -> None:
        if self._cache is None:
            return
        entries, count = {}, len(indexes)
        for place, i in enumerate(indexes):
            if place in result.refusals:  # It is asked again next time.
                continue
            if with_logits and self._predictions:
                made = self._cache.writer, result.cost.seconds / count, result.logits[place]
                entries[self._predictions.name, self._keys[i]] = Prediction(*made).packed()
            for name in result.outputs.keys() & self._scores.keys():
                output = result.outputs[name]
                namespace = (self._scores if "randomness" in output.used else self._seedless)[name]
                entries[namespace.name, self._keys[i]] = output.packed(place, count)
        self._cache.database.put(entries)

    def still_holds(self, compute: Compute) -> bool:
        """Whether the scores that have no fingerprint are the same again, on a few inputs."""
        assert self._cache is not None
        doubtful = {}
        for name, namespace in self._scores.items():
            if not namespace.persistent and namespace.name not in self._cache.trusted:
                self._cache.trusted.add(namespace.name)
                if found := self._get(name):
                    doubtful[name] = found
        if not doubtful:
            return True
        some = sorted(set.intersection(*map(set, doubtful.values())))[:_SPOT_CHECKS]
        if not some:
            return False
        (now,) = compute([([self._inputs[i] for i in some], None, tuple(doubtful))], [1], 1)
        return all(
            output.close_to(place, ExplainerOutput.unpacked(doubtful[name][i]))
            for name, output in now.outputs.items()
            for place, i in enumerate(some)
        )
