"""The entry module. It imports nothing heavy."""

from xgame import Entry, hookimpl


@hookimpl
def xgame_tasks() -> list[Entry]:
    line = "Each output token of a translator. It takes xgame's explainers, and :prefix=."
    return [Entry("translation", "xgame_translation._task:load", line)]


@hookimpl
def xgame_commands() -> list[Entry]:
    line = "Score how well explainers convey a translator's decisions."
    return [Entry("translation", "xgame_translation._command:translation", line)]


@hookimpl(optionalhook=True)
def xgame_recipes() -> list[Entry]:
    """This hook belongs to xgame_models."""
    return [Entry("translator", "xgame_translation._train:TranslatorRecipe")]
