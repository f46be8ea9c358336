"""The entry module. It imports nothing heavy."""

from xgame import Entry, hookimpl


@hookimpl
def xgame_writers() -> list[Entry]:
    return [Entry("report", "xgame_report._report:add_report", "Writes report.html.")]


@hookimpl(trylast=True)
def xgame_plotters() -> list[Entry]:
    return [Entry("report", "xgame_report._figures:figure", "Draws the figures of the report.")]


@hookimpl
def xgame_commands() -> list[Entry]:
    line = "Write the HTML report of runs, or a table or figure for a paper."
    return [Entry("report", "xgame_report._command:report", line)]
