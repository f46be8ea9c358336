"""Registers the name my_model. Nothing heavy is imported until the name is used."""

import xgame


@xgame.hookimpl
def xgame_classifiers() -> list[xgame.Entry]:
    return [xgame.Entry("my_model", "my_model.model:load", "A tiny sentiment model in torch.")]
