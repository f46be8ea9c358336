"""The entry module. It imports nothing heavy."""

from xgame import Entry, hookimpl


@hookimpl
def xgame_commands() -> list[Entry]:
    line = "Test whether a model's attention explains its decisions."
    return [Entry("attention", "xgame_attention._command:attention", line)]
