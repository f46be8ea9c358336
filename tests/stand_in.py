"""A stand-in for an accelerator. It computes on the CPU, fails on mixed devices, and counts waits.

Importing this registers the device with torch for good, so only a process of its own may.
A wait is what makes CUDA's host wait: reading a value, a shape that depends on values, or a copy
that blocks, as `torch.cuda.set_sync_debug_mode` counts them.
"""

import traceback
from functools import partial
from operator import attrgetter

import torch
from torch.utils import backend_registration
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

NAME = "standin"
aten = torch.ops.aten
WAITS = []
"""For each wait, the innermost place outside torch that caused it."""
_READING = ("_local_scalar_dense", "item", "is_nonzero", "equal", "nonzero", "masked_select")


class Module(backend_registration._DummyBackendModule):
    free = 2**30

    def get_amp_supported_dtype(self):
        return [torch.bfloat16, torch.float16]

    def mem_get_info(self, device):
        return self.free, self.free

    def memory_reserved(self, device):
        return 0

    memory_allocated = memory_reserved

    def get_rng_state(self, device=None):
        return torch.get_rng_state()

    def set_rng_state(self, state, device=None):
        torch.set_rng_state(state)

    def empty_cache(self):
        pass


backend_registration._setup_privateuseone_for_python_backend(NAME, MODULE := Module())
DEVICE = torch.device(NAME, 0)
torch.accelerator.empty_cache = MODULE.empty_cache


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        made = cls._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device=DEVICE
        )
        made.held = held
        return made

    def __init__(self, held):
        pass

    def __repr__(self):
        return f"Remote({self.held})"

    def untyped_storage(self):
        return self.held.untyped_storage()

    def tolist(self):
        return self.cpu().tolist()

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return _run(func, args, kwargs or {})


def _wait():
    frames = (f for f, _ in traceback.walk_stack(None) if f.f_code.co_name != "__torch_function__")
    inside = ("/torch/", __file__)
    own = next(f for f in frames if not any(part in f.f_code.co_filename for part in inside))
    WAITS.append(f"{own.f_code.co_filename}:{own.f_lineno}")


def _run(func, args, kwargs):
    tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
    remote = any(isinstance(each, Remote) for each in tensors)
    local = [each for each in tensors if not isinstance(each, Remote) and each.ndim]
    name, target = func.overloadpacket.__name__, kwargs.get("device")
    there = remote if target is None else torch.device(target).type == NAME
    if not (remote or there):
        return func(*args, **kwargs)
    if name in ("_to_copy", "copy_"):
        there = isinstance(args[0], Remote) if name == "copy_" else there
        crosses = there != isinstance(args[name == "copy_"], Remote)
        if crosses and not (there and (kwargs.get("non_blocking") or any(args[2:]))):
            _wait()
    elif name in ("index", "index_put", "index_put_") and isinstance(args[0], Remote):
        if local or any(each.dtype == torch.bool for each in args[1] if each is not None):
            _wait()
    elif local and target is None:
        raise RuntimeError(f"Expected all tensors to be on the same device, in {func}")
    elif name in _READING or "unique" in name:
        _wait()
    given, options = tree_map_only(Remote, lambda each: each.held, (args, kwargs))
    result = func(*given, **options | ({} if target is None else {"device": "cpu"}))
    if not there:
        return result
    result = tree_map_only(torch.Tensor, Remote, result)
    return return_and_correct_aliasing(func, args, kwargs, result) if remote else result


def _kernel(func, *args, **kwargs):
    """For what makes a tensor on the device, and for the copy in ``torch.tensor``."""
    if func is aten._copy_from.default:
        func, args = aten.copy_.default, (args[1], args[0], *args[2:])
    return _run(func, args, kwargs)


_LIBRARY = torch.library.Library("aten", "IMPL")
for _name in (
    "empty.memory_format",
    "empty_strided.default",
    "_copy_from.default",
    "arange.start_step",
):
    _op = attrgetter(_name)(aten)
    _LIBRARY.impl(_op, partial(_kernel, _op), "PrivateUse1")
_NO_AUTOCAST = torch.library.Library("_", "IMPL")
_NO_AUTOCAST.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
