"""The full account of how a source is read, for ``xgame data``."""

from typing import Any

import numpy as np

from xgame._base.documents import Document, duplicate_key
from xgame._data.dataset import Dataset, Split


def summarise(dataset: Dataset) -> dict[str, Any]:
    """The JSON of ``xgame data``."""
    columns, splits = dataset.columns, dataset.splits
    first = next(split.first for split in splits.values() if split.first is not None)
    taught = _keys(splits["train"]) if "train" in splits and len(splits) > 1 else None
    return {
        "splits": {
            name: {
                "documents": split.total,
                "skipped": split.skipped,
                "labels": dict(sorted(split.labels.items(), key=lambda pair: (-pair[1], pair[0]))),
                "unlabelled": split.total - split.labels.total(),
                "also_in_train": None
                if taught is None or name == "train"
                else int(np.isin(_keys(split), taught).sum()),
            }
            for name, split in splits.items()
        },
        "text_column": columns.text[0] if len(columns.text) == 1 else list(columns.text),
        "query_column": columns.query,
        "label_column": columns.label,
        "first": {"text": first.text, "query": first.query, "label": first.label},
    }


def _keys(split: Split) -> Any:
    documents = (each for each in split._stream() if isinstance(each, Document))
    return np.fromiter(map(duplicate_key, documents), np.uint64)
