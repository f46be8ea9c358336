"""The parts of the core from which a plugin builds commands and experiments of its own."""

import pkgutil
from typing import Any

from xgame._base.documents import digest
from xgame._base.errors import OtherTask, TooFew, blaming, out_of_memory, require
from xgame._base.feedback import collecting_notices, printable, progress, remark
from xgame._base.files import write_file
from xgame._base.limits import check_limit, limited
from xgame._base.units import count_of, k_text, parse_ks
from xgame._base.words import align
from xgame._cache.values import cached
from xgame._data.folds import Layout
from xgame._data.labels import match_labels
from xgame._explain.explainers import RequestedExplainers
from xgame._model.backend import Backend, Trace
from xgame._model.experiment import Experiment
from xgame._model.inputs import Input
from xgame._model.model import BatchedModel
from xgame._plugins.names import parse_name, referenced, split_items
from xgame._results.comparing import Tally, judge
from xgame._results.conclusion import conclude
from xgame._results.evaluation import Evaluation as Played
from xgame._results.statistics import least_lead, share_interval
from xgame._run.arena import Arena
from xgame._run.explain import fit_explainer

Task = Experiment
"""Its name in release 0.1. It has nothing to do with `xgame.Task`."""

_IN_PLUGINS = {"casting": "xgame_torch", "log_odds": "xgame_torch", "hub_or_cache": "xgame_hf"}
"""Released names whose code is in a plugin."""


def __getattr__(name: str) -> Any:
    if name not in _IN_PLUGINS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"{_IN_PLUGINS[name]}:{name}")


__all__ = [
    "Arena",
    "Backend",
    "BatchedModel",
    "Experiment",
    "Input",
    "Layout",
    "OtherTask",
    "Played",
    "RequestedExplainers",
    "Tally",
    "Task",
    "TooFew",
    "Trace",
    "align",
    "blaming",
    "cached",
    "check_limit",
    "collecting_notices",
    "conclude",
    "count_of",
    "digest",
    "fit_explainer",
    "judge",
    "k_text",
    "least_lead",
    "limited",
    "match_labels",
    "out_of_memory",
    "parse_ks",
    "parse_name",
    "printable",
    "progress",
    "referenced",
    "remark",
    "require",
    "share_interval",
    "split_items",
    "write_file",
]
__all__ += list(_IN_PLUGINS)
