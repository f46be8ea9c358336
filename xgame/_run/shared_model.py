"""A model that is loaded once, for many evaluations."""

import copy
from typing import Any, Unpack, cast

import numpy as np
from scipy.special import softmax

from xgame._base.documents import Document
from xgame._base.feedback import collecting_notices, notice
from xgame._base.options import DataOptions, Keywords, sort_options
from xgame._model.agreement import checked_inputs
from xgame._model.classifiers import BatchedClassifier
from xgame._model.experiment import Experiment
from xgame._model.loading import in_pair_order, load_model
from xgame._model.model import BatchedModel
from xgame._results.run import Run


class SharedModel:
    """Give this to `evaluate` in place of ``source``: the runs are the same, and load it once.

    Unlike `load_classifier`, it serves tasks and workers too. Other options load it anew.
    """

    def __init__(self, source: Any) -> None:
        self.source = source
        self._loaded: tuple[object, BatchedModel, list[str]] | None = None

    def repeats(self, run: Run, task: Any = None, **options: Unpack[Keywords]) -> bool:
        """Whether this is the run's model: by its fingerprint, or by all its predictions."""
        model, _ = self._load(task, options)
        if model.fingerprint is not None or not isinstance(model, BatchedClassifier):
            stored = run.to_dict()["fingerprints"]["classifier"]
            return stored is not None and stored == model.fingerprint
        records = list(run.documents())
        inputs = checked_inputs(model, [Document(each["text"], each["query"]) for each in records])
        then = [[each["probabilities"].get(x, np.nan) for x in model.labels] for each in records]
        return np.allclose(softmax(model.logits_with_retry(inputs), axis=1), then, atol=1e-6)

    def _load(self, task: Any, options: Keywords) -> tuple[BatchedModel, list[str]]:
        """A copy that shares the weights, and the notices of its loading."""
        loading = sort_options(options)[0]
        if self._loaded is None or self._loaded[0] != (loading, task):
            with collecting_notices(quiet=True) as said:
                self._loaded = (loading, task), load_model(self.source, loading, task), said
        model = copy.copy(self._loaded[1])
        model.refusals = {}
        return model, self._loaded[2]

    def _experiment(self, data: Any, task: Any, options: Keywords) -> Experiment:
        model, said = self._load(task, options)
        for text in said:
            notice(text)
        reading = {key: value for key, value in options.items() if hasattr(DataOptions, key)}
        if data is None and model.abilities.dataset is None:
            data = model.dataset  # That of its entry, which the loaded object does not know.
        experiment = Experiment(model.source, data, **cast(Keywords, reading))
        experiment.model = in_pair_order(model, experiment.dataset.columns)
        return experiment
