"""torch and Captum draw from the global generators. These follow a seed for a while."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch

from xgame_torch._patches import LOCK


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch and numpy, and give the user their own state back afterwards."""
    with LOCK, ExitStack() as stack:
        stack.callback(np.random.set_state, np.random.get_state())
        devices = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
        stack.enter_context(torch.random.fork_rng(devices))
        np.random.seed(seed % 2**32)
        torch.default_generator.manual_seed(seed)
        if devices:
            torch.cuda.manual_seed_all(seed)
        if torch.backends.mps.is_available():
            stack.callback(torch.mps.set_rng_state, torch.mps.get_rng_state())
            torch.mps.manual_seed(seed)
        yield
