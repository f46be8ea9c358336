"""Real files and datasets, where they lie beside the checkout."""

import json
from collections import Counter

import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import xgame
from toys import by_name


def stripped(column):
    return column.strip() if isinstance(column, str) else column


def test_every_input_reads_as_its_index_says(shared):
    for entry in json.loads((shared / "inputs" / "index.json").read_text(encoding="utf-8")):
        dataset = xgame.read_data(shared / "inputs" / entry["file"])
        columns, split = dataset.columns, dataset.splits["all"]
        used = [*columns.text, *[columns.query] * (columns.query is not None)]
        assert used == [*map(stripped, entry["text_columns"])], entry["file"]
        assert columns.label == stripped(entry["label_column"])
        assert (split.total, split.skipped) == (entry["rows"], 0)
        counts = Counter({name.strip(): count for name, count in entry["label_counts"].items()})
        del counts["-"], counts["-1"]
        assert split.labels == counts
        first = " ".join(filter(None, [split.first.text, split.first.query]))
        assert first == " ".join(map(str.strip, entry["first_text"]))


@pytest.mark.download
def test_chinese_end_to_end_with_scikit_learn(shared):
    source = shared / "data" / "waimai_zh"
    train = xgame.read_data(source).splits["train"].documents
    vectoriser = TfidfVectorizer(analyzer="char", ngram_range=(1, 2))
    pipeline = make_pipeline(vectoriser, LogisticRegression(C=10))
    pipeline.fit([each.text for each in train], [each.label for each in train])
    run = xgame.evaluate(pipeline, source, layperson="bow", k=3, limit=600)
    assert run.to_dict()["classifier"]["accuracy"] > 0.8
    assert by_name(run)["leave-one-out"]["beats_random"]
    assert 2.9 < by_name(run)["leave-one-out"]["mean_words"] <= 3
