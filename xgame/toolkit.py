"""The parts of the core from which a plugin builds commands, and games, of its own."""

from xgame._base.documents import digest
from xgame._base.errors import TooFew, blaming, require
from xgame._base.feedback import collecting_notices, printable, progress
from xgame._base.files import write_file
from xgame._base.hub import hub_or_cache
from xgame._base.words import align
from xgame._data.folds import Layout
from xgame._game.arena import Arena, Played
from xgame._model.tasks import Task
from xgame._model.tensors import casting, log_odds
from xgame._plugins.names import parse_name, referenced
from xgame._results.comparing import Tally, judge
from xgame._results.conclusion import conclude
from xgame._results.statistics import share_interval

__all__ = [
    "Arena",
    "Layout",
    "Played",
    "Tally",
    "Task",
    "TooFew",
    "align",
    "blaming",
    "casting",
    "collecting_notices",
    "conclude",
    "digest",
    "hub_or_cache",
    "judge",
    "log_odds",
    "parse_name",
    "printable",
    "progress",
    "referenced",
    "require",
    "share_interval",
    "write_file",
]
