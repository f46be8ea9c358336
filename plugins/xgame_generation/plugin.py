"""The entry module. It imports nothing heavy."""

from xgame import Entry, hookimpl

PREFIX = "generate:"


@hookimpl
def xgame_classifiers() -> list[Entry]:
    line = "A local language model. Its answer is explained by the context that it was given."
    return [Entry(PREFIX, "xgame_generation._loading:load", line)]


@hookimpl
def xgame_tasks() -> list[Entry]:
    line = "A language model's own answer, or a given one. It takes :sentence=N or :sentence=each."
    return [Entry("generation", "xgame_generation._loading:load", line)]


@hookimpl(trylast=True)
def xgame_explainers() -> list[Entry]:
    line = "ContextCite: hides half of the text at random 64 times, and fits a Lasso to the output."
    return [Entry("context-cite", "xgame_generation._context_cite:ContextCite", line)]
