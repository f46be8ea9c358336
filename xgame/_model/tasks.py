"""A classifier with its data, opened as every command opens them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from xgame._base.documents import Document
from xgame._base.feedback import progress
from xgame._base.options import ClassifierOptions, sort_options
from xgame._base.protocols import Classifier
from xgame._data import Dataset, default_source, read
from xgame._data.folds import choose_splits
from xgame._model.batch import Batch, Turn
from xgame._model.loading import in_pair_order, load_model
from xgame._model.model import Model
from xgame._model.recording import Recording


class Task:
    """For a plugin's own experiments. The arguments are those of `evaluate`.

    The data is read at once. The classifier loads on first use, unless it has to name the data.
    """

    def __init__(self, classifier: Any = None, data: Any = None, **options: Any) -> None:
        self._source = classifier
        self._loading, self._reading = sort_options(options)
        if data is None:
            self._reading = self._reading.over(
                getattr(self._loaded.classifier, "dataset_options", {})
            )
            data = default_source(self._loaded.dataset)
        self.dataset: Dataset = read(data, self._reading, lambda: self._loaded.labels)
        self.dataset.announce()
        self.seed: int = self._reading.seed
        self.limit: int | None = self._reading.limit
        self.split: str = choose_splits(list(self.dataset.splits))[0]
        """The split to score: the test split, where there is one."""

    @cached_property
    def _loaded(self) -> Model:
        return load_model(self._source, self._loading)

    @cached_property
    def _model(self) -> Model:
        return in_pair_order(self._loaded, self.dataset.columns)

    @property
    def classifier(self) -> Classifier:
        return self._model.classifier

    @property
    def name(self) -> str:
        """The classifier's, to show."""
        return self._model.name

    @property
    def fingerprint(self) -> str | None:
        """A hash of the classifier's weights and settings, if it can give one."""
        return self._model.fingerprint()

    def batches(
        self, documents: Sequence[Document], title: str, full: bool = False
    ) -> Iterator[tuple[list[int], Batch]]:
        """The documents that have words, as an explainer gets them, with their indexes.

        ``full`` is for work that costs by the batch: each is filled, whatever the padding, and
        limits that the user has left alone are four times as large.
        """
        model = self._model.with_classifier(self.classifier)
        model.spares_padding &= not full
        rows, tokens = ClassifierOptions.batch_size, ClassifierOptions.batch_tokens
        if full and (model.options.batch_size, model.options.batch_tokens) == (rows, tokens):
            model.options = replace(model.options, batch_size=4 * rows, batch_tokens=4 * tokens)
        inputs = model.prepare(documents)
        worded = [i for i, each in enumerate(inputs) if len(each.spans)]
        with progress(title, sum(inputs[i].length for i in worded)) as advance:
            for shard in model.shards([inputs[i] for i in worded]):
                indexes = [worded[place] for place in shard]
                recording = Recording(model, [inputs[i] for i in indexes])
                yield indexes, Batch(recording, Turn(self.seed))
                advance(sum(inputs[i].length for i in indexes))
