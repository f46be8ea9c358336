"""The entry module. It imports nothing heavy."""

from xgame import Entry, hookimpl


@hookimpl
def xgame_backends() -> list[Entry]:
    line = "Runs torch models, with their gradients and attention."
    return [Entry("torch", "xgame_torch._backend:TorchBackend", line)]
