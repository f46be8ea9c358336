"""The entry module. It imports nothing heavy."""

from xgame import Entry, hookimpl


@hookimpl
def xgame_explainers() -> list[Entry]:
    line = "Predicts from one pass what hiding each word does, after training on 60 documents."
    return [Entry("distilled", "xgame_distill._explainer:Distilled", line)]


@hookimpl
def xgame_commands() -> list[Entry]:
    line = "Train a one-pass explainer for a model, and save it for serving."
    return [Entry("distill", "xgame_distill._command:distill", line)]
