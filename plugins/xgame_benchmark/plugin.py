"""The entry module. It imports nothing heavy."""

from xgame import Entry, hookimpl


@hookimpl
def xgame_commands() -> list[Entry]:
    line = "Compare explainers over several models, datasets and seeds."
    return [Entry("benchmark", "xgame_benchmark._command:benchmark", line)]
