"""Building blocks for a plugin's own trainable models.

To add a model to ``xgame train``, write the hook ``xgame_recipes``, marked
``@hookimpl(optionalhook=True)``. Each entry's target is a `Recipe` with a method ``train(job)``.
"""

from xgame_models._examples import Examples, hold_out
from xgame_models._folder import read_card, restore
from xgame_models._job import TrainingJob
from xgame_models._layers import SPARSE_MAPS, BiLSTM, attend
from xgame_models._lock import lock_folder
from xgame_models._recipes import AttentionRecipe, Recipe, require_positive
from xgame_models._retrain import Retraining, RetrainOptions
from xgame_models._texts import Text, Vocabulary
from xgame_models._trainer import Schedule, Trainer, seeded
from xgame_models._vectors import DEFAULT_VECTORS
from xgame_models.plugin import is_model_folder

__all__ = [
    "DEFAULT_VECTORS",
    "SPARSE_MAPS",
    "AttentionRecipe",
    "BiLSTM",
    "Examples",
    "Recipe",
    "RetrainOptions",
    "Retraining",
    "Schedule",
    "Text",
    "Trainer",
    "TrainingJob",
    "Vocabulary",
    "attend",
    "hold_out",
    "is_model_folder",
    "lock_folder",
    "read_card",
    "require_positive",
    "restore",
    "seeded",
]
