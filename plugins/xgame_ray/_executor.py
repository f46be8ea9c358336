"""Deals shards out to actors, and again if an actor dies."""

import os
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from importlib.util import find_spec
from typing import Any

from xgame import UsageError, XgameError, notice
from xgame.toolkit import BatchedModel, limited, remark, require
from xgame_ray._cluster import HOMES, connected
from xgame_ray._worker import Worker, device_of

_ATTEMPTS = 3
_AHEAD = 8
"""How many shards per actor may be done before an earlier one is."""
_PATIENCE = 120
_LOADING = -1
_NONE_STARTED = "No worker has started for two minutes. Is the cluster busy? See 'ray status'."


@limited
class Ray:
    """One actor per GPU if the model runs on one, and else per CPU, unless ``workers`` says."""

    def __init__(self, workers: int | None = None, address: str | None = None) -> None:
        if find_spec("ray") is None:
            require("ray", "--workers or --ray")
        self._count, self._address = workers, address
        self._stack, self._actors = ExitStack(), list[Any]()
        self._ray: Any = None

    def close(self) -> None:
        for actor in self._actors:
            self._ray.kill(actor)
        self._stack.close()

    def _connect(self, work: Any, packed: bytes) -> None:
        if re.fullmatch(r"cuda:[1-9]\d*", device_of(work)):
            raise UsageError(
                "Ray gives each worker a GPU of its own. Use --device cuda, and choose the GPUs "
                "with CUDA_VISIBLE_DEVICES."
            )
        home = dict.fromkeys(HOMES, os.path.expanduser("~")) if self._address is None else {}
        self._ray = self._stack.enter_context(connected(self._address, self._count))
        resources = self._ray.cluster_resources()
        cpus = max(1, int(resources.get("CPU", 1)))
        gpus = int(resources.get("GPU", 0))
        if gpus and not self._uses_gpus(work, packed):
            gpus = 0
        if (self._count or 0) > (gpus or cpus):
            remark(f"Using {gpus or cpus} workers, one for each {'GPU' if gpus else 'CPU'}.")
        self._count = min(self._count or gpus or cpus, gpus or cpus)
        nodes = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
        smallest = (
            min(int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1)
            if "CPU" in resources
            else 1
        )
        threads = 1 if gpus else max(1, min(smallest, cpus // self._count))
        kind = self._ray.remote(Worker).options(num_cpus=threads, num_gpus=min(1, gpus))
        self._start = partial(kind.remote, os.getcwd(), home, threads)

    def _uses_gpus(self, work: Any, packed: bytes) -> bool:
        """Ray also counts GPUs that the model does not take, as on Apple silicon."""
        if device_of(work) != "cpu":
            return True
        model = getattr(work, "model", None)
        named = isinstance(model, BatchedModel) and model.options.device
        if self._address is None or named:
            return False
        # The driving process often has no GPU where the other nodes do. So try one of them.
        actor = self._ray.remote(Worker).options(num_gpus=1).remote(os.getcwd(), {}, 1)
        found = "cpu"
        with suppress(self._ray.exceptions.RayError):
            loading = actor.load.remote(packed)
            while not self._ray.wait([loading], timeout=_PATIENCE)[0]:
                notice(_NONE_STARTED)
            found = self._ray.get(actor.device.remote())
        self._ray.kill(actor)
        return found != "cpu"

    def map(self, work: Any, shards: Iterable[Any]) -> Iterator[Any]:
        packed = require("cloudpickle", "--workers or --ray").dumps(work)
        if self._ray is None:
            self._connect(work, packed)
        assert self._count is not None
        self._actors += [self._start() for _ in range(self._count - len(self._actors))]
        running = {actor.load.remote(packed): (actor, _LOADING) for actor in self._actors}
        waiting, idle = deque(enumerate(shards)), list[Any]()
        pending, done, deaths, turn = dict(waiting), dict[int, Any](), Counter[int](), 0
        while pending or done:
            while idle and waiting and waiting[0][0] < turn + _AHEAD * self._count:
                actor, (number, shard) = idle.pop(), waiting.popleft()
                running[actor.do.remote(shard)] = actor, number
            ready, _ = self._ray.wait(list(running), timeout=_PATIENCE)
            if not ready and all(number == _LOADING for _, number in running.values()):
                notice(_NONE_STARTED)
            for reference in ready:
                actor, number = running.pop(reference)
                try:
                    result = self._ray.get(reference)
                except self._ray.exceptions.RayError as error:
                    deaths[number] += 1
                    self._replace_actor(
                        actor, error, deaths[number] / (self._count if number == _LOADING else 1)
                    )
                    running[self._actors[-1].load.remote(packed)] = self._actors[-1], _LOADING
                    waiting.extendleft([(number, pending[number])] if number in pending else [])
                    continue
                if isinstance(result, XgameError):
                    raise result
                idle.append(actor)
                if pending.pop(number, None) is not None:
                    done[number] = result
            while turn in done:
                yield done.pop(turn)
                turn += 1

    def _replace_actor(self, actor: Any, error: Exception, deaths: float) -> None:
        """Start another in its place, unless the same work keeps killing them."""
        if deaths >= _ATTEMPTS:
            last = str(error).strip().splitlines()[-1][:200]
            raise XgameError(
                f"Workers keep failing ({last}). Check that every node has xgame and its plugins "
                "and enough memory; or lower --workers or --batch-tokens."
            ) from error
        self._ray.kill(actor)
        self._actors = [*(each for each in self._actors if each is not actor), self._start()]
