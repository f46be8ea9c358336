"""What the engine asks for decisions and word scores. Batches, cache and workers are behind it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from xgame._base.documents import digest
from xgame._base.units import K
from xgame._cache.predictions import verified
from xgame._cache.run_cache import RunCache, input_key
from xgame._explain import precision
from xgame._explain.cached import explain_cached
from xgame._explain.deciding import decide
from xgame._explain.explainers import ExplainerConfig
from xgame._explain.forecast import Mapper, with_forecast
from xgame._explain.job import ExplainJob, Shard
from xgame._explain.outputs import Cost, Explained, ExplainerOutput
from xgame._explain.scores import WORDLESS
from xgame._model.agreement import repeat_tolerance
from xgame._model.batch import Explainer
from xgame._model.inputs import Input, predicted
from xgame._model.model import CLOSE, BatchedModel, Floats
from xgame._model.tasks import BatchedTask


@dataclass(frozen=True)
class Runtime:
    model: BatchedModel
    ks: Sequence[K]
    seed: int
    cache: RunCache | None = None
    mapper: Mapper = map
    forecasts: bool = False
    """Whether to say how long a long run will take."""
    _computed: dict[object, dict[bytes, tuple[Floats, Cost]]] = field(default_factory=dict)

    def decide(self, sources: Sequence[Input]) -> tuple[list[list[Input]], Cost]:
        """For each document, an input per decision. A classifier's one comes with its logits."""
        if not isinstance(self.model, BatchedTask):
            return [[each] for each in sources], Cost()
        inputs, seconds = decide(self.model, sources, self.cache, self.mapper)
        return inputs, Cost(seconds)

    def with_precision(self, inputs: Sequence[Input]) -> "Runtime":
        """In the precision that the options ask for. For "auto", each is timed on the inputs."""
        chosen = precision.choose(self.model, inputs, self.cache)
        return replace(self, model=self.model.in_precision(chosen))

    def with_checked_cache(self, inputs: Sequence[Input]) -> "Runtime":
        """Without whatever is stored of the model, unless it still answers as it did."""
        tolerance = repeat_tolerance(self.model, inputs) + CLOSE[self.model.precision]
        return replace(
            self, cache=self.cache and verified(self.cache, self.model, inputs, tolerance)
        )

    def explain(
        self,
        explainers: Sequence[ExplainerConfig],
        inputs: Sequence[Input],
        logits: Floats | None = None,
    ) -> Explained:
        """Each explainer's word scores; and the logits, from the same pass, unless given."""
        job = ExplainJob(self.model, explainers, self.ks, self.seed)
        advice = partial(precision.advise, self.model, inputs, self.cache)
        title = "Explaining" if all(each.per_word for each in explainers) else "Running the model"
        told = advice if self.forecasts else None
        compute = partial(with_forecast, self.mapper, job, on_long_run=told, title=title)
        return explain_cached(job, inputs, logits, self.cache, compute)

    def compute(
        self, computation: Explainer, inputs: Sequence[Input], logits: Floats, hide: str = "delete"
    ) -> tuple[list[Floats], Cost]:
        """Any number of values for each input, and their cost. None is computed twice."""
        done, keys = self._computed.setdefault((computation, hide), {}), [*map(input_key, inputs)]
        if new := list({key: i for i, key in enumerate(keys) if key not in done}.values()):
            config = ExplainerConfig(repr(computation), computation, hide=hide, per_word=False)
            found = self.explain([config], [inputs[i] for i in new], logits[new])
            output = found.outputs[config.name]
            for i, each in zip(new, output.at(None), strict=True):
                done[keys[i]] = (each or WORDLESS).scores, output.cost * (1 / len(new))
        return [done[key][0] for key in keys], sum((done[key][1] for key in keys), Cost())

    def explain_fitted(
        self,
        learners: Sequence["FoldExplainer"],
        inputs: Sequence[Input],
        logits: Floats | None = None,
    ) -> list[ExplainerOutput]:
        """The word scores of explainers that learn, from one pass. They stay in this process."""
        configs = [each.described if self.cache else each.config for each in learners]
        job = ExplainJob(self.model, configs, self.ks, self.seed)

        def compute(
            shards: Iterable[Shard], sizes: Sequence[int], count: int
        ) -> Iterator[Explained]:
            efforts = {fitted.scores_id: effort for fitted, effort in (e.fitted for e in learners)}
            costs = {name: effort.cost for name, effort in efforts.items()}
            for effort in efforts.values():
                effort.cost = Cost()  # Only the first results bear it.
            work = replace(job, explainers=[each.fitted[0] for each in learners])
            for result, size in zip(
                with_forecast(map, work, shards, sizes, count), sizes, strict=True
            ):
                for name, output in result.outputs.items():
                    output.used |= efforts[name].used - {"randomness"}  # It is not fitted again.
                    output.cost += costs[name] * (size / sum(sizes))
                yield result

        outputs = explain_cached(job, inputs, logits, self.cache, compute).outputs
        return [outputs[each.key] for each in configs]


@dataclass(frozen=True)
class FoldExplainer:
    """An explainer with the inputs that it learns from. It is fitted only if the cache lacks it."""

    runtime: Runtime
    config: ExplainerConfig
    inputs: Sequence[Input]
    logits: Floats

    @cached_property
    def fitted(self) -> tuple[ExplainerConfig, ExplainerOutput]:
        job = ExplainJob(self.runtime.model, [], self.runtime.ks, self.runtime.seed)
        return job.fit(self.config, self.inputs, self.logits, self.runtime.compute)

    @cached_property
    def described(self) -> ExplainerConfig:
        """The explainer, with what it learns from in its fingerprint."""
        keys = b"".join(input_key(each) for each in self.inputs).hex()
        classes = predicted(self.inputs, self.logits).tolist()
        return replace(self.config, training_hash=digest(keys, classes))
