"""Choosing a device, and moving values to and from it without waiting more than is needed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from xgame import UsageError

AUTO = "auto"
"""The device that spreads a Hugging Face model. For any other model it is the default one."""
Check = Callable[[NDArray[Any]], None]
_CHECKS: ContextVar[list[tuple[Tensor, Check]] | None] = ContextVar("checks", default=None)


def choose_device(name: str | None) -> torch.device:
    """The named device, once it is known to work; by default CUDA where there is one."""
    usual = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.zeros(1, device=name if name and name != AUTO else usual).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise UsageError(
            f"The device {name!r} is not available to this build of torch. Use --device cpu."
        ) from error


def device_of(module: nn.Module) -> torch.device:
    """Where a module computes. That is not where its weights are, if they are offloaded."""
    found = next(chain(module.parameters(), module.buffers(), [torch.empty(0)])).device
    if found.type != "meta":
        return found
    hooks = (getattr(each, "_hf_hook", None) for each in module.modules())
    parts = (part for hook in hooks for part in getattr(hook, "hooks", [hook]))
    places = (getattr(part, "execution_device", None) for part in parts)
    return next((torch.device(each) for each in places if each is not None), found)


def is_offloaded(module: nn.Module) -> bool:
    """Whether some of its weights are fetched only while they are used."""
    return any(weight.is_meta for weight in module.parameters())


def free_bytes(device: torch.device) -> int:
    """The memory that new tensors on this device can have."""
    if device.type == "mps":
        return int(torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory())
    if device.type != "cpu":
        with suppress(AttributeError, RuntimeError):  # Not every kind of device can tell.
            own = torch.get_device_module(device)
            unused = own.memory_reserved(device) - own.memory_allocated(device)
            return int(own.mem_get_info(device)[0] + unused)
    free = [psutil.virtual_memory().available]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):  # A container's limit.
        with suppress(OSError, ValueError):
            limit = int(Path("/sys/fs/cgroup", name).read_text())
            free.append(limit - psutil.Process().memory_info().rss)
    return int(min(free))


def to_device(values: Any, device: torch.device) -> Tensor:
    """A tensor or an array on that device. An upload does not wait for the device's queue."""
    tensor = values if isinstance(values, Tensor) else torch.from_numpy(np.array(values))
    # CUDA has read the source when the call returns. MPS may read it after it is freed.
    return tensor.to(device, non_blocking=tensor.is_cpu and device.type != "mps")


def to_host(tensors: Sequence[Tensor]) -> list[NDArray[Any]]:
    """As arrays of fp32 or wider, for one wait. The checks that were put off run now."""
    pending = _CHECKS.get() or []
    checks, pending[:] = list(pending), []
    every = [each.detach() for each in (*tensors, *(tensor for tensor, _ in checks))]
    every = [each if each.dtype == torch.float64 else each.float() for each in every]
    if away := [i for i, each in enumerate(every) if not each.is_cpu]:
        joined = torch.cat([every[i].flatten().to(every[away[0]].device) for i in away]).cpu()
        for i, part in zip(away, joined.split([every[i].numel() for i in away]), strict=True):
            every[i] = part.view(every[i].shape).to(every[i].dtype)
    arrays = [each.numpy() for each in every]
    for array, (_, check) in zip(arrays[len(tensors) :], checks, strict=True):
        check(array)
    return arrays[: len(tensors)]


def check_later(tensor: Tensor, check: Check) -> None:
    """Call ``check`` with the tensor's values: with those of the pass, or outside one at once."""
    if (pending := _CHECKS.get()) is None:
        check(to_host([tensor])[0])
    else:
        pending.append((tensor, check))


@contextmanager
def one_pass() -> Iterator[None]:
    """Inside this, checks wait for `to_host`, which must follow."""
    token = _CHECKS.set([])
    try:
        yield
    finally:
        _CHECKS.reset(token)
