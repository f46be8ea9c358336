"""Runs explainers on one shard of documents, with one shared pass."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np

from xgame._base.errors import XgameError, blaming, excerpt
from xgame._base.feedback import collecting_notices
from xgame._base.protocols import Explainer
from xgame._explain.entrants import Entrant
from xgame._explain.messages import WORDLESS, Scored, checked
from xgame._explain.outputs import Cost, Outcome, Output
from xgame._model.batch import Batch, Turn
from xgame._model.inputs import Input
from xgame._model.model import Floats, Model
from xgame._model.recording import BACKWARD, Recording

Shard = tuple[list[Input], Floats | None, tuple[str, ...]]
"""One batch of inputs, their logits if those are known, and the scorers that are wanted."""


@dataclass(frozen=True)
class Work:
    """What to do with each shard. It can be pickled if its model was given as a spec."""

    model: Model
    entrants: Sequence[Entrant]
    ks: Sequence[int]
    seed: int

    @property
    def device(self) -> str | None:
        """For an executor: the device that the user asked for."""
        return self.model.options.device

    @property
    def scorers(self) -> dict[str, Entrant]:
        """One entrant for each kind of scores."""
        return {entrant.scorer: entrant for entrant in self.entrants}

    def __call__(self, shard: Shard) -> Outcome:
        """The outputs are by scorer."""
        return self.model.patiently(lambda: self._outcome(*shard), shard[0])

    def _outcome(self, inputs: list[Input], known: Floats | None, wanted: Sequence[str]) -> Outcome:
        entrants = [self.scorers[name] for name in wanted]
        needs = {need for entrant in entrants for need in entrant.needs}
        recording = Recording(self.model, inputs, needs, known)
        with collecting_notices(quiet=True) as notices:
            logits = recording.complete()
        spent = recording.seconds["forward"]
        outputs = {entrant.scorer: self._output(entrant, recording) for entrant in entrants}
        cost = Cost(spent, len(inputs)) if known is None else Cost()
        unanswered = np.flatnonzero(np.isnan(logits[:, 0])).tolist()
        refusals = {i: self.model.refusals[inputs[i].as_read()] for i in unanswered}
        return Outcome(logits, cost, outputs, notices, refusals)

    def _output(self, entrant: Entrant, recording: Recording) -> Output:
        inputs, output = recording.inputs, Output()
        answered = ~np.isnan(recording.logits[:, 0])
        worded = [i for i, each in enumerate(inputs) if len(each.spans) and answered[i]]
        started, rows = perf_counter(), self.model.rows
        with collecting_notices(quiet=True) as output.notices:
            for k, asked in entrant.turns(self.ks).items():
                for draw in range(entrant.draws):
                    turn = Turn(self.seed, asked, entrant.hide, draw, output.measures, output.used)
                    found: dict[int, Scored | None] = {}
                    for part in self.model.plan([inputs[i] for i in worded]):
                        indexes = sorted(worded[place] for place in part)
                        results = _ask(entrant, recording.select(indexes), turn)
                        found |= dict(zip(indexes, results, strict=True))
                    output.scored[k, draw] = [found.get(i, WORDLESS) for i in range(len(inputs))]
        shared = recording.seconds["backward"] if entrant.needs & BACKWARD else 0.0
        output.cost = Cost(perf_counter() - started + shared, self.model.rows - rows)
        return output

    def fit(
        self, entrant: Entrant, inputs: Sequence[Input], logits: Floats
    ) -> tuple[Entrant, Output]:
        """The entrant after it has learnt from these inputs alone; and what that used and cost."""
        explainer: Any = entrant.explainer
        effort, started, rows = Output(), perf_counter(), self.model.rows
        turn = Turn(self.seed, hide=entrant.hide, used=effort.used)

        def learn() -> Any:
            with blaming(f"Fitting the explainer {entrant.name}"):
                return explainer.fit(Batch(Recording(self.model, inputs, logits=logits), turn))

        fresh = self.model.patiently(learn, inputs)
        if fresh is explainer or not isinstance(fresh, Explainer):
            raise XgameError(
                f"The fit of {entrant.name} must return a fresh explainer and leave itself as it "
                "was, so that nothing carries over from one fold to the next."
            )
        effort.cost = Cost(perf_counter() - started, self.model.rows - rows)
        return replace(entrant, explainer=fresh, typed=None), effort


def _ask(entrant: Entrant, recording: Recording, turn: Turn) -> list[Scored | None]:
    first = excerpt(recording.inputs[0].document.text)
    torch = sys.modules.get("torch")  # In a caller's inference mode, Captum could not work.
    with (
        blaming(f"On the batch that starts with {first!r}, the explainer {entrant.name}"),
        torch.inference_mode(False) if torch else nullcontext(),
    ):
        results = entrant.explainer.explain(Batch(recording, turn))
        results = list(results) if isinstance(results, Iterator) else results
    return checked(entrant.name, results, recording.inputs)
