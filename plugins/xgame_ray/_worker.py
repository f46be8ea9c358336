"""What runs in an actor."""

import gc
import os
import pickle
import sys
from contextlib import suppress
from typing import Any

from xgame import XgameError


def device_of(work: Any) -> str:
    """Where the work runs in this process. A black box shows it only by starting CUDA."""
    torch = sys.modules.get("torch")
    return str(work.device or ("cuda" if torch and torch.cuda.is_initialized() else "cpu"))


class Worker:
    """Its methods return an XgameError and do not raise it, so that it arrives as it is."""

    def __init__(self, folder: str, environment: dict[str, str], threads: int) -> None:
        with suppress(OSError):  # Relative paths mean the same, where the folder is shared.
            os.chdir(folder)
        os.environ.update(environment | {"OMP_NUM_THREADS": str(threads)})
        self._threads = threads
        gc.set_threshold(100_000)  # At the usual 700, collections slow the import of torch down.

    def load(self, work: bytes) -> XgameError | None:
        """The work comes from this run's own driving process, and builds its classifier here."""
        try:
            self._work = pickle.loads(work)
        except XgameError as error:
            return XgameError(f"In a worker: {error}")
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(self._threads)
        return None

    def device(self) -> str:
        return device_of(self._work)

    def do(self, shard: Any) -> Any:
        try:
            return self._work(shard)
        except XgameError as error:
            return error
