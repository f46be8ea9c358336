"""The entry module. It imports nothing heavy."""

from xgame import Entry, hookimpl


@hookimpl
def xgame_commands() -> list[Entry]:
    line = "List the words and phrases that a model relies on."
    return [Entry("shortcuts", "xgame_shortcuts._command:shortcuts", line)]
