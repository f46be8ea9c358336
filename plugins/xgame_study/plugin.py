"""The entry module. It imports nothing heavy."""

from xgame import Entry, hookimpl


@hookimpl
def xgame_commands() -> list[Entry]:
    return [Entry("study", "xgame_study._command:study", "Run a study with human participants.")]
