"""Makes a task's decisions for many documents: those that the cache lacks, shard by shard."""

from collections.abc import Sequence
from dataclasses import dataclass
from time import perf_counter

from xgame._base.feedback import progress, remark
from xgame._cache.run_cache import RunCache, input_key
from xgame._explain.forecast import Mapper
from xgame._model import agreement
from xgame._model.inputs import Input
from xgame._model.tasks import BatchedTask, from_json, to_json


@dataclass(frozen=True)
class _DecisionJob:
    model: BatchedTask

    @property
    def device(self) -> str | None:
        return self.model.place

    def __call__(self, inputs: list[Input]) -> list[tuple[float, str]]:
        """For each input: its share of the seconds, and its decisions as JSON."""
        started = perf_counter()
        made = self.model.retry_on_oom(lambda: self.model.decisions(inputs), inputs)
        return [((perf_counter() - started) / len(inputs), to_json(each)) for each in made]


def decide(
    model: BatchedTask, sources: Sequence[Input], cache: RunCache | None, mapper: Mapper
) -> tuple[list[list[Input]], float]:
    """An input for each decision of each document, and the seconds that deciding took."""
    job = _DecisionJob(model.in_precision("fp32"))
    namespace = cache and cache.namespace(job.model, "decisions")
    keys = [input_key(each) for each in sources] if namespace else []
    stored = cache.database.get(namespace.name, keys) if cache and namespace else {}
    found = {i: _unpacked(stored[key]) for i, key in enumerate(keys) if key in stored}
    if found and namespace:
        known = [*found]
        places = agreement.sample([sources[i] for i in known], agreement.FEWEST)
        some = [known[place] for place in places] if namespace.persistent else known
        if [text for _, text in job([sources[i] for i in some])] != [found[i][1] for i in some]:
            remark(f"{model.name} has changed since its decisions were stored. Deciding again.")
            found = {}
            assert cache is not None
            cache.database.clear([namespace.name])
    shards = ([i for i in shard if i not in found] for shard in model.shards(sources))
    plan = [shard for shard in shards if shard]
    with progress("Running the model", sum(map(len, plan))) as advance:
        results = mapper(job, ([sources[i] for i in shard] for shard in plan)) if plan else ()
        for made, shard in zip(results, plan, strict=True):
            found.update(zip(shard, made, strict=True))
            if cache and namespace:
                cache.database.put({(namespace.name, keys[i]): _packed(*found[i]) for i in shard})
            advance(len(shard))
    inputs = [source.for_each(from_json(found[i][1])) for i, source in enumerate(sources)]
    return inputs, sum(seconds for seconds, _ in found.values())


def _packed(seconds: float, decisions: str) -> bytes:
    return f"{seconds} {decisions}".encode()


def _unpacked(packed: bytes) -> tuple[float, str]:
    seconds, _, decisions = packed.decode().partition(" ")
    return float(seconds), decisions
