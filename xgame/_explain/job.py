"""Runs explainers on one shard of inputs, with one shared pass."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from time import perf_counter

import numpy as np

from xgame._base.errors import XgameError, blaming, excerpt
from xgame._base.feedback import collecting_notices
from xgame._explain.explainers import ExplainerConfig
from xgame._explain.outputs import Cost, Explained, ExplainerOutput
from xgame._explain.scores import WORDLESS, WordScores, checked
from xgame._model.batch import Batch, CallContext, Explainer
from xgame._model.inputs import Input
from xgame._model.model import BatchedModel, Floats
from xgame._model.shared_pass import BACKWARD, SharedPass

Shard = tuple[list[Input], Floats | None, tuple[str, ...]]
"""One batch of inputs, their logits if those are known, and the ``scores_id`` that are wanted."""


@dataclass(frozen=True)
class ExplainJob:
    """What to do with each shard. It can be pickled if its model was given as a spec."""

    model: BatchedModel
    explainers: Sequence[ExplainerConfig]
    ks: Sequence[int]
    seed: int

    @property
    def device(self) -> str | None:
        """For an executor: the device that the user asked for."""
        return self.model.options.device

    @property
    def distinct(self) -> dict[str, ExplainerConfig]:
        """One explainer for each kind of scores."""
        return {config.scores_id: config for config in self.explainers}

    def __call__(self, shard: Shard) -> Explained:
        """The outputs are by ``scores_id``."""
        return self.model.retry_on_oom(lambda: self._explain(*shard), shard[0])

    def _explain(self, inputs: list[Input], known: Floats | None, ids: Sequence[str]) -> Explained:
        explainers = [self.distinct[name] for name in ids]
        needs = {need for config in explainers for need in config.needs}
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
                        self.seed, asked, config.hide, draw, output.measures, output.used
                    )
                    found: dict[int, WordScores | None] = {}
                    for part in self.model.plan([inputs[i] for i in worded]):
                        indexes = sorted(worded[place] for place in part)
                        results = self._call(config, shared.select(indexes), call)
                        found |= dict(zip(indexes, results, strict=True))
                    output.scores[k, draw] = [found.get(i, WORDLESS) for i in range(len(inputs))]
        backward = shared.seconds["backward"] if config.needs & BACKWARD else 0.0
        output.cost = Cost(perf_counter() - started + backward, self.model.rows - rows)
        return output

    def _call(
        self, config: ExplainerConfig, shared: SharedPass, call: CallContext
    ) -> list[WordScores | None]:
        first = excerpt(shared.inputs[0].document.text)
        with (
            blaming(f"On the batch that starts with {first!r}, the explainer {config.name}"),
            self.model.backend.explaining() if self.model.white_box else nullcontext(),
        ):
            results = config.explainer.explain(Batch(shared, call))
            results = list(results) if isinstance(results, Iterator) else results
        return checked(config.name, results, shared.inputs, config.per_word)

    def fit(
        self, config: ExplainerConfig, inputs: Sequence[Input], logits: Floats
    ) -> tuple[ExplainerConfig, ExplainerOutput]:
        """The explainer after it has learnt from these inputs alone, and what that cost."""
        effort, started, rows = ExplainerOutput(), perf_counter(), self.model.rows
        call = CallContext(self.seed, hide=config.hide, used=effort.used)

        def learn() -> object:
            assert config.abilities.fit is not None
            with blaming(f"Fitting the explainer {config.name}"):
                return config.abilities.fit(Batch(SharedPass(self.model, inputs, (), logits), call))

        fresh = self.model.retry_on_oom(learn, inputs)
        if fresh is config.explainer or not isinstance(fresh, Explainer):
            raise XgameError(
                f"The fit of {config.name} must return a fresh explainer and leave itself as it "
                "was, so that nothing carries over from one fold to the next."
            )
        used = self.model.rows - rows
        effort.cost = Cost(perf_counter() - started, used, fit_rows=used)
        return replace(config, explainer=fresh, typed=None), effort
