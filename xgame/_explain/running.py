"""Does a Work on many documents: what the cache lacks, shard by shard, keeping each result."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

import numpy as np

from xgame._base.documents import digest
from xgame._base.feedback import notice, remark
from xgame._cache.memory import Memory, Shelf, input_key
from xgame._cache.predictions import Prediction
from xgame._explain.entrants import Entrant
from xgame._explain.outputs import Cost, Outcome, Output
from xgame._explain.pacing import Mapper, paced, pilot_first
from xgame._explain.work import Work
from xgame._model.inputs import Input, predicted
from xgame._model.model import Floats

_LOGITS = ""
"""Stands for the predictions among the scorers."""
_SPOT_CHECKS = 8


@dataclass
class Learner:
    """An entrant that learns from some documents. It is fitted only if the cache will not do."""

    work: Work
    entrant: Entrant
    inputs: Sequence[Input]
    logits: Floats

    @cached_property
    def fitted(self) -> tuple[Entrant, Output]:
        return self.work.fit(self.entrant, self.inputs, self.logits)

    @cached_property
    def described(self) -> Entrant:
        """The entrant, with what it learns from in its fingerprint."""
        keys = b"".join(input_key(each) for each in self.inputs)
        return replace(
            self.entrant, lessons=digest(keys.hex(), predicted(self.inputs, self.logits).tolist())
        )


@dataclass
class Runner:
    """The outputs that it returns are by the entrants' names."""

    memory: Memory | None = None
    mapper: Mapper = map
    on_long_run: Callable[[], object] | None = None

    def over(self, work: Work, inputs: Sequence[Input], logits: Floats | None = None) -> Outcome:
        return _Pass(self, work, inputs, logits, lambda: (work, Output())).run()

    def taught(
        self, work: Work, learner: Learner, inputs: Sequence[Input], logits: Floats | None = None
    ) -> Output:
        """A learner's output. It stays in this process, where it was fitted."""

        def ready() -> tuple[Work, Output]:
            entrant, effort = learner.fitted
            return replace(work, entrants=[entrant]), effort

        entrant = learner.described if self.memory else learner.entrant
        runner, own = replace(self, mapper=map), replace(work, entrants=[entrant])
        return _Pass(runner, own, inputs, logits, ready).run().outputs[entrant.name]


@dataclass
class _Pass:
    runner: Runner
    work: Work
    inputs: Sequence[Input]
    given: Floats | None
    ready: Callable[[], tuple[Work, Output]]
    """The work to do, and what making it ready took."""
    lacking: dict[int, list[str]] = field(default_factory=lambda: defaultdict(list))

    def run(self) -> Outcome:
        scorers, count = self.work.scorers, len(self.inputs)
        logits = (
            np.empty((count, len(self.work.model.labels))) if self.given is None else self.given
        )
        self.whole = Outcome(logits, Cost(), {name: Output() for name in scorers})
        self.shelves = self._shelves()
        self.keys = [input_key(each) for each in self.inputs] if self.shelves else []
        if not self._recall():
            return replace(self, lacking=defaultdict(list)).run()
        if self.lacking:
            self._compute()
        for text in chain(self.whole.notices, *(o.notices for o in self.whole.outputs.values())):
            notice(text)
        outputs = {each.name: self.whole.outputs[each.scorer] for each in self.work.entrants}
        return replace(self.whole, outputs=outputs)

    def _shelves(self) -> dict[str, Shelf]:
        memory, work = self.runner.memory, self.work
        if memory is None:
            return {}
        found = {_LOGITS: memory.shelf(work.model) if self.given is None else None}
        for name, entrant in work.scorers.items():
            known, described = entrant.fingerprint
            asked = list(entrant.turns(work.ks).items()), entrant.draws, entrant.hide, work.seed
            found[name] = memory.shelf(work.model, described, asked, known=known)
        return {name: shelf for name, shelf in found.items() if shelf is not None}

    def _recall(self) -> bool:
        """Take what the cache has. False if it had to be cleared."""
        memory, count = self.runner.memory, len(self.inputs)
        doubtful: dict[str, list[int]] = {}
        for name in [_LOGITS] * (self.given is None) + list(self.whole.outputs):
            shelf = self.shelves.get(name)
            found = memory.cache.get(shelf.name, self.keys) if memory and shelf else {}
            for i in range(count):
                if not found or (packed := found.get(self.keys[i])) is None:
                    self.lacking[i].append(name)
                elif name == _LOGITS:
                    stored = Prediction.unpacked(packed)
                    self.whole.logits[i] = stored.logits
                    self.whole.cost += Cost(stored.seconds, 1)
                else:
                    self.whole.outputs[name].merge(Output.unpacked(packed), [i], count)
            if memory and shelf and not shelf.lasting and shelf.name not in memory.trusted:
                memory.trusted.add(shelf.name)
                if found and name != _LOGITS:  # Those are checked already.
                    doubtful[name] = [i for i in range(count) if self.keys[i] in found]
        if memory and doubtful and not self._still_holds(doubtful):
            remark("The classifier or an explainer has changed since this run was stopped.")
            memory.finish()
            return False
        return True

    def _still_holds(self, doubtful: dict[str, list[int]]) -> bool:
        """Whether what has no fingerprint still gives what it gave, on a few documents."""
        shared = sorted(set.intersection(*map(set, doubtful.values())))[:_SPOT_CHECKS]
        now = self.ready()[0](([self.inputs[i] for i in shared], None, tuple(doubtful)))
        same = True
        for name, output in now.outputs.items():
            for turn, results in output.scored.items():
                for new, i in zip(results, shared, strict=True):
                    old = self.whole.outputs[name].scored[turn][i]
                    if new and old and new.scores.shape == old.scores.shape:
                        same &= np.allclose(
                            new.scores, old.scores, 0.01, 0.01 * abs(old.scores).max(initial=0)
                        )
                    else:
                        same &= new is old
        return bool(same and shared)

    def _plan(self) -> Iterator[tuple[list[int], tuple[str, ...]]]:
        """The shards are cut as if nothing were cached, so that resuming changes no batch."""
        plan = self.work.model.shards(self.inputs)
        for shard in pilot_first(plan, [each.length for each in self.inputs]):
            alike = defaultdict(list)
            for i in shard:
                if i in self.lacking:
                    alike[tuple(self.lacking[i])].append(i)
            yield from ((indexes, names) for names, indexes in alike.items())

    def _compute(self) -> None:
        (work, effort), plan, whole = self.ready(), list(self._plan()), self.whole
        shards = (
            (
                [self.inputs[i] for i in indexes],
                None if _LOGITS in names else whole.logits[indexes],
                tuple(name for name in names if name != _LOGITS),
            )
            for indexes, names in plan
        )
        sizes = [sum(self.inputs[i].length for i in indexes) for indexes, _ in plan]
        mapper, count = self.runner.mapper, len(self.lacking)
        parts = paced(mapper, work, shards, sizes, count, self.runner.on_long_run)
        for part, (indexes, names) in zip(parts, plan, strict=True):
            share = len(indexes) / count
            for name, output in part.outputs.items():
                output.used |= effort.used - {"randomness"}  # It is not fitted again.
                output.cost += Cost(effort.cost.seconds * share, effort.cost.rows * share)
                whole.outputs[name].merge(output, indexes, len(self.inputs))
            if _LOGITS in names:
                whole.logits[indexes] = part.logits
            whole.cost += part.cost
            whole.refusals |= {indexes[place]: why for place, why in part.refusals.items()}
            whole.notices += [text for text in part.notices if text not in whole.notices]
            self._keep(indexes, names, part)

    def _keep(self, indexes: Sequence[int], names: Sequence[str], part: Outcome) -> None:
        if (memory := self.runner.memory) is None:
            return
        entries = {}
        for name in self.shelves.keys() & set(names):
            for place, i in enumerate(indexes):
                if place in part.refusals:  # It is asked again next time.
                    continue
                if name == _LOGITS:
                    seconds = part.cost.seconds / len(indexes)
                    packed = Prediction(memory.writer, seconds, part.logits[place]).packed()
                else:
                    packed = part.outputs[name].packed(place, len(indexes))
                entries[self.shelves[name].name, self.keys[i]] = packed
        memory.cache.put(entries)
