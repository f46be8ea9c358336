"""A model that is loaded once, for many evaluations."""

import copy
from typing import Any, cast

from xgame._base.feedback import collecting_notices, notice
from xgame._base.options import DataOptions, Keywords, sort_options
from xgame._model.experiment import Experiment
from xgame._model.loading import in_pair_order, load_model
from xgame._model.model import BatchedModel


class SharedModel:
    """Give this to `evaluate` in place of ``source``: the runs are the same, and load it once.

    Unlike `load_classifier`, it serves tasks and workers too. Other options load it anew.
    """

    def __init__(self, source: Any) -> None:
        self.source = source
        self._loaded: tuple[object, BatchedModel, list[str]] | None = None

    def _experiment(self, data: Any, task: Any, options: Keywords) -> Experiment:
        loading = sort_options(options)[0]
        if self._loaded is None or self._loaded[0] != (loading, task):
            with collecting_notices(quiet=True) as said:
                self._loaded = (loading, task), load_model(self.source, loading, task), said
        _, model, said = self._loaded
        for text in said:
            notice(text)
        model = copy.copy(model)
        model.refusals = {}
        reading = {key: value for key, value in options.items() if hasattr(DataOptions, key)}
        if data is None and model.abilities.dataset is None:
            data = model.dataset  # That of its entry, which the loaded object does not know.
        experiment = Experiment(model.source, data, **cast(Keywords, reading))
        experiment.model = in_pair_order(model, experiment.dataset.columns)
        return experiment
