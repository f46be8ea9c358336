"""A classifier with its data, opened as every command opens them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from xgame.batch import Batch, Turn
from xgame.classifiers import load_model
from xgame.data import Dataset, default_source, read
from xgame.documents import Document
from xgame.feedback import progress
from xgame.folds import choose_splits
from xgame.options import ClassifierOptions, sort_options
from xgame.protocols import Classifier
from xgame.recording import Recording


class Task:
    """For a plugin's own experiments. The arguments are those of `evaluate`.

    ``check`` is shown the data as soon as it is read, which is before the model loads unless the
    model has to name it.
    """

    def __init__(
        self,
        classifier: Any = None,
        data: Any = None,
        check: Callable[[Dataset], object] = lambda dataset: None,
        **options: Any,
    ) -> None:
        model_options, self.options = sort_options(options)

        def opened(source: Any) -> Dataset:
            dataset = read(source, self.options)
            dataset.announce()
            check(dataset)
            return dataset

        dataset = None if data is None else opened(data)
        self.model = load_model(classifier, model_options)
        if dataset is None:
            self.options = self.options.over(getattr(self.model.classifier, "dataset_options", {}))
            dataset = opened(default_source(self.model.dataset))
        self.dataset: Dataset = dataset
        self.classifier: Classifier = self.model.classifier
        self.name: str = self.model.name
        self.split: str = choose_splits(list(dataset.splits))[0]
        """The split to score: the test split, where there is one."""

    def batches(
        self, documents: Sequence[Document], title: str, full: bool = False
    ) -> Iterator[tuple[list[int], Batch]]:
        """The documents that have words, as an explainer gets them, with their indexes.

        ``full`` is for work that costs by the batch: each is filled, whatever the padding, and
        limits that the user has left alone are four times as large.
        """
        model = self.model.with_classifier(self.classifier)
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
                yield indexes, Batch(recording, Turn(self.options.seed))
                advance(sum(inputs[i].length for i in indexes))
