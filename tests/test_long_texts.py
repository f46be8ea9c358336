"""Hiding the words of a long text: bounded memory, and a forecast."""

import tracemalloc

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline

import xgame
from toys import Keywords, reviews, scores
from xgame._base import forecast
from xgame._model import copies


class Counting:
    labels = ["negative", "positive"]

    def predict(self, documents):
        z = np.array([0.01 * each.text.count("good") for each in documents])
        return np.stack([1 / (1 + np.exp(z)), 1 / (1 + np.exp(-z))], axis=1)


def test_leave_one_out_holds_no_more_copies_than_a_pool(monkeypatch):
    monkeypatch.setattr(copies, "POOL", 20_000)
    words = [f"word{i}" if i % 100 else "good" for i in range(3000)]
    xgame.explain(Counting(), "a good start", "leave-one-out")
    tracemalloc.start()
    (found,) = xgame.explain(Counting(), " ".join(words), "leave-one-out")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(scores(found), [0.01 * (w == "good") for w in words], atol=1e-9)
    assert peak < 5e6  # All masks would take 9 MB, and all copies 78 MB.


def test_the_size_of_a_pool_changes_no_score(monkeypatch, bert_folder):
    def explained():
        found = xgame.explain(bert_folder, reviews(5), "leave-one-out,lime:samples=20")
        return np.concatenate([scores(each) for each in found])

    whole = explained()
    monkeypatch.setattr(copies, "POOL", 50)
    np.testing.assert_allclose(explained(), whole, atol=1e-4)


def test_one_long_text_is_forecast_and_sentences_are_suggested(monkeypatch, caplog):
    classifier = Keywords()
    monkeypatch.setattr(copies, "POOL", 1000)
    monkeypatch.setattr(forecast, "perf_counter", lambda: sum(map(len, classifier.calls)))
    xgame.explain(classifier, " ".join(f"w{i}" for i in range(100)), "leave-one-out")
    said = "A text of 100 words will take about 90 seconds more. --unit sentence is far faster."
    assert caplog.messages.count(said) == 1


def test_a_word_counting_pipeline_gets_large_batches_unless_a_limit_is_set(monkeypatch):
    pipeline = make_pipeline(CountVectorizer(), LogisticRegression())
    ask, sizes = pipeline.fit(reviews(20), [0, 1] * 10).predict_proba, []
    monkeypatch.setattr(Pipeline, "predict_proba", lambda _, x: sizes.append(len(x)) or ask(x))
    text = " ".join(f"w{i}" for i in range(200))
    for options, largest in (({}, 200), ({"batch_size": 64}, 64), ({"batch_tokens": 2048}, 10)):
        sizes.clear()
        xgame.explain(pipeline, text, "leave-one-out", **options)
        assert max(sizes) == largest
