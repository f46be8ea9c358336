"""A classifier with its data, opened as every command opens them."""

import copy
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, partial
from typing import Any, Unpack

from xgame._base.documents import Document
from xgame._base.errors import UsageError
from xgame._base.feedback import progress
from xgame._base.options import Keywords, Usual, sort_options
from xgame._base.protocols import Classifier
from xgame._data.dataset import Dataset, choose_splits
from xgame._data.reading import announce, default_source, read
from xgame._model.agreement import checked_inputs
from xgame._model.batch import Batch, CallContext
from xgame._model.loading import in_pair_order, load_model
from xgame._model.model import BatchedModel
from xgame._model.shared_pass import SharedPass
from xgame._model.tasks import BatchedTask


class Experiment:
    """For a plugin's own experiments. The arguments are those of `evaluate`.

    The data is read at once. The model loads on first use, unless it has to name the data.
    """

    def __init__(
        self,
        classifier: Any = None,
        data: Any = None,
        *,
        task: Any = None,
        **options: Unpack[Keywords],
    ) -> None:
        loading, reading = sort_options(options)
        self._load = cache(partial(load_model, classifier, loading, task))
        if data is None:
            reading = reading.over(self._load().abilities.dataset_options or {})
            if self._load().dataset is None and isinstance(self._load(), BatchedTask):
                raise UsageError("Name the documents with --data.")
            data = default_source(self._load().dataset)
        self.dataset: Dataset = read(data, reading, lambda: self._load().labels)
        announce(self.dataset, data)
        self.seed: int = reading.seed
        self.limit: int | None = reading.limit
        self.label_map: dict[str, str] = reading.mapped_labels()
        self.split: str = choose_splits(list(self.dataset.splits))[0]
        """The split to score: the test split, where there is one."""

    @cached_property
    def model(self) -> BatchedModel:
        """The classifier or task under the batch limit."""
        return in_pair_order(self._load(), self.dataset.columns)

    @property
    def classifier(self) -> Classifier:
        source: Classifier = self.model.source
        return source

    @property
    def name(self) -> str:
        """The classifier's, to show."""
        return self.model.name

    @property
    def fingerprint(self) -> str | None:
        """A hash of the classifier's weights and settings, if it can give one."""
        return self.model.fingerprint

    def batches(
        self, documents: Sequence[Document], title: str, full: bool = False
    ) -> Iterator[tuple[list[int], Batch]]:
        """The documents that have words, as an explainer gets them, with their indexes.

        ``full`` is for work that costs by the batch: each is filled, whatever the padding, and
        limits that the user has left alone are four times as large on a CPU.
        """
        model = copy.copy(self.model)
        model.spares_padding &= not full
        limits = model.options.batch_size, model.options.batch_tokens
        if full and model.device == "cpu" and all(isinstance(each, Usual) for each in limits):
            model.growth = 4
        inputs = checked_inputs(model, documents)
        worded = [i for i, each in enumerate(inputs) if len(each.spans)]
        with progress(title, sum(inputs[i].length for i in worded)) as advance:
            for shard in model.shards([inputs[i] for i in worded]):
                indexes = [worded[place] for place in shard]
                shared = SharedPass(model, [inputs[i] for i in indexes])
                yield indexes, Batch(shared, CallContext(self.seed))
                advance(sum(inputs[i].length for i in indexes))
