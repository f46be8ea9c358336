"""Runs explainers on one shard of inputs, with one shared pass."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from time import perf_counter

import numpy as np

from xgame._base.errors import XgameError, blaming, excerpt
from xgame._base.feedback import collecting_notices
from xgame._base.units import WORD, K, count_of
from xgame._explain.explainers import ExplainerConfig
from xgame._explain.outputs import Cost, Explained, ExplainerOutput
from xgame._explain.scores import WORDLESS, WordScores, by_unit, checked
from xgame._model.batch import Batch, CallContext, Explainer, Hides
from xgame._model.inputs import Input
from xgame._model.model import BatchedModel, Floats
from xgame._model.shared_pass import BACKWARD, SharedPass

Shard = tuple[list[Input], Floats | None, tuple[str, ...]]
"""One batch of inputs, their logits if those are known, and the ``scores_id`` that are wanted."""
Compute = Callable[[Explainer, Sequence[Input], Floats, str], tuple[list[Floats], Cost]]


@dataclass(frozen=True)
class ExplainJob:
    """What to do with each shard. It can be pickled if its model was given as a spec."""

    model: BatchedModel
    explainers: Sequence[ExplainerConfig]
    ks: Sequence[K]
    seed: int

    @property
    def device(self) -> str | None:
        """For an executor: the device that the model is on in this process, if known."""
        return self.model.place

    @property
    def distinct(self) -> dict[str, ExplainerConfig]:
        """One explainer for each kind of scores."""
        return {config.scores_id: config for config in self.explainers}

    def __call__(self, shard: Shard) -> Explained:
        """The outputs are by ``scores_id``."""
        return self.model.retry_on_oom(lambda: self._explain(*shard), shard[0])

    def _explain(self, inputs: list[Input], known: Floats | None, ids: Sequence[str]) -> Explained:
        explainers = [self.distinct[name] for name in ids]
        needs = {need for config in explainers for need in config.records}
        shared = SharedPass(self.model, inputs, needs, known)
        with collecting_notices(quiet=True) as notices:
            logits = shared.complete()
        cost = Cost(shared.seconds["forward"], len(inputs)) if known is None else Cost()
        outputs = {config.scores_id: self._output(config, shared) for config in explainers}
        unanswered = np.flatnonzero(np.isnan(logits[:, 0])).tolist()
        refusals = {i: self.model.refusals[inputs[i].as_read()] for i in unanswered}
        return Explained(logits, cost, outputs, notices, refusals)

    def _output(self, config: ExplainerConfig, shared: SharedPass) -> ExplainerOutput:
        inputs, output = shared.inputs, ExplainerOutput()
        answered = ~np.isnan(shared.logits[:, 0])
        worded = [i for i, each in enumerate(inputs) if len(each.spans) and answered[i]]
        started, rows = perf_counter(), self.model.rows
        with collecting_notices(quiet=True) as output.notices:
            for k, asked in config.ks_to_run(self.ks).items():
                for draw in range(config.draws):
                    call = CallContext(
                        self.seed, None, config.hide, draw, output.measures, output.used
                    )
                    found: dict[int, WordScores | None] = {}
                    for count, indexes in self._parts(inputs, worded, asked):
                        results = self._call(config, shared.select(indexes), replace(call, k=count))
                        found |= dict(zip(indexes, results, strict=True))
                    output.scores[k, draw] = [found.get(i, WORDLESS) for i in range(len(inputs))]
        backward = shared.seconds["backward"] if config.needs & BACKWARD else 0.0
        output.cost = Cost(perf_counter() - started + backward, self.model.rows - rows)
        return output

    def _parts(
        self, inputs: Sequence[Input], indexes: Sequence[int], k: K | None
    ) -> Iterator[tuple[int | None, list[int]]]:
        """The batches, each with the one length that its messages may have."""
        counts = {i: None if k is None else count_of(k, len(inputs[i].spans)) for i in indexes}
        for count in dict.fromkeys(counts.values()):
            own = [i for i in indexes if counts[i] == count]
            for part in self.model.plan([inputs[i] for i in own]):
                yield count, sorted(own[place] for place in part)

    def _call(
        self, config: ExplainerConfig, shared: SharedPass, call: CallContext
    ) -> list[WordScores | None]:
        def explain(batch: Batch) -> object:
            results = config.explainer.explain(batch)
            return list(results) if isinstance(results, Iterator) else results

        first = excerpt(shared.inputs[0].document.text)
        with (
            blaming(f"On the batch that starts with {first!r}, the explainer {config.name}"),
            self.model.backend.explaining() if self.model.white_box else nullcontext(),
        ):
            results, shown = _by_word_or_unit(explain, config, shared, call)
        found = checked(config.name, results, shown.inputs, config.per_word)
        if not config.per_word:
            return found
        pairs = zip(shared.inputs, found, strict=True)
        return [each and by_unit(source, each, shown is not shared) for source, each in pairs]

    def fit(
        self, config: ExplainerConfig, inputs: Sequence[Input], logits: Floats, compute: Compute
    ) -> tuple[ExplainerConfig, ExplainerOutput]:
        """The explainer after it has learnt from these inputs alone, and what that cost."""
        effort, started, rows = ExplainerOutput(), perf_counter(), self.model.rows

        def counted(computation: Explainer, some: Sequence[Input], known: Floats) -> list[Floats]:
            """Its rows count as this fit's, wherever and whenever they were run."""
            before, (values, cost) = self.model.rows, compute(computation, some, known, config.hide)
            self.model.rows = before + round(cost.rows)
            return values

        call = CallContext(self.seed, hide=config.hide, used=effort.used, compute=counted)
        shared, learn = SharedPass(self.model, inputs, (), logits), config.abilities.fit
        assert learn is not None
        with blaming(f"Fitting the explainer {config.name}"):
            fresh, shown = self.model.retry_on_oom(
                lambda: _by_word_or_unit(learn, config, shared, call), inputs
            )
        if fresh is config.explainer or not isinstance(fresh, Explainer):
            raise XgameError(
                f"The fit of {config.name} must return a fresh explainer and leave itself as it "
                "was, so that nothing carries over from one fold to the next."
            )
        used = self.model.rows - rows
        effort.cost = Cost(perf_counter() - started, used, fit_rows=used)
        return replace(config, explainer=fresh, typed=None, hides=shown is shared), effort


def _by_word_or_unit(
    work: Callable[[Batch], object], config: ExplainerConfig, shared: SharedPass, call: CallContext
) -> tuple[object, SharedPass]:
    """The work's result, and what it was shown: words, or if it hides any, whole units."""
    call = replace(call, layers=config.abilities.reads_layers)
    whole = config.hides or config.abilities.by_unit or not config.per_word
    if not whole and any(each.unit != WORD for each in shared.inputs):
        with suppress(Hides):
            words, attempt = shared.by_word(), replace(call, by_word=True, measures={})
            found = work(Batch(words, attempt))
            for name, values in attempt.measures.items():
                call.measures.setdefault(name, []).extend(values)
            return found, words
    return work(Batch(shared, call)), shared
