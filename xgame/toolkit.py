"""The parts of the core from which a plugin can build a game of its own."""

from xgame.budget import Budget, spend
from xgame.cache import Cache, default_path
from xgame.comparing import Judge, Tally, beats
from xgame.conclusion import conclude
from xgame.data.sampling import sample
from xgame.documents import content_hash, digest
from xgame.errors import TooFew, blaming
from xgame.evaluation import choose_executor, claim_folder, finished
from xgame.fingerprints import of_code
from xgame.folds import TRAIN, Layout, group_numbers, lay_out
from xgame.match import describe_data, versions
from xgame.names import import_reference, is_reference
from xgame.pacing import Forecast
from xgame.statistics import share_interval, training_noise
from xgame.store import FORMAT
from xgame.words import align

__all__ = [
    "FORMAT",
    "TRAIN",
    "Budget",
    "Cache",
    "Forecast",
    "Judge",
    "Layout",
    "Tally",
    "TooFew",
    "align",
    "beats",
    "blaming",
    "choose_executor",
    "claim_folder",
    "conclude",
    "content_hash",
    "default_path",
    "describe_data",
    "digest",
    "finished",
    "group_numbers",
    "import_reference",
    "is_reference",
    "lay_out",
    "of_code",
    "sample",
    "share_interval",
    "spend",
    "training_noise",
    "versions",
]
