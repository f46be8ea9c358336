"""Registers the explainer "windows"."""

import xgame


@xgame.hookimpl
def xgame_explainers() -> list[xgame.Entry]:
    line = "What hiding a word together with its neighbours does."
    return [xgame.Entry("windows", "xgame_windows.explainer:Windows", line)]
