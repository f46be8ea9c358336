from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import xgame
from toys import Keywords, reviews, scores
from xgame import Document, UsageError, XgameError


def chances(texts):
    assert type(texts) is list
    assert all(type(text) is str for text in texts)
    return Keywords().predict([Document(text) for text in texts])


def as_dicts(texts):
    return [{"positive": p, "negative": n} for n, p in chances(texts)]


@pytest.mark.parametrize(
    "function",
    [
        chances,
        as_dicts,
        lambda texts: chances(texts).tolist(),
        lambda texts: chances(texts)[:, 1],
        lambda texts: chances(texts)[:, 1:],
        lambda texts: torch.tensor(chances(texts), requires_grad=True),
        lambda texts: pd.DataFrame(as_dicts(texts)),
        lambda texts, batch_size=8: chances(texts),
    ],
)
def test_forms_of_output(function):
    (found,) = xgame.explain(function, "a good film", labels="negative,positive")
    assert found.prediction == "positive"
    np.testing.assert_allclose(scores(found), [0, 2, 0], atol=1e-6)


def test_labels_come_from_the_output_where_none_are_given():
    assert xgame.load_classifier(chances).labels == ["0", "1"]
    assert xgame.load_classifier(as_dicts).labels == ["negative", "positive"]


def test_a_function_of_labels_alone():
    def hard(texts):
        return ["yes" if "good" in text else "no" for text in texts]

    assert xgame.explain(hard, "a good film", labels=["no", "yes"])[0].message == ["good"]
    with pytest.raises(UsageError, match="--labels"):
        xgame.explain(hard, "a good film")
    with pytest.raises(XgameError, match="does not fit the labels"):
        xgame.explain(hard, "a good film", labels=["a", "b"])


def test_a_pair_is_never_flattened_and_its_query_is_held_fixed():
    calls = []

    def paired(texts, queries):
        calls.extend(zip(texts, queries, strict=True))
        return [0.9 if q in t.split() else 0.2 for t, q in zip(texts, queries, strict=True)]

    (found,) = xgame.explain(paired, "a dog runs", query="dog", labels=["no", "yes"])
    assert found.message == ["dog"]
    assert calls == [(text, "dog") for text in ("a dog runs", "dog runs", "a runs", "a dog")]
    with pytest.raises(UsageError, match="texts, queries"):
        xgame.explain(chances, "a dog runs", query="dog")


@pytest.mark.parametrize("estimator", [LogisticRegression(), LinearSVC()])
def test_scikit_learn_scores_are_the_coefficients(estimator):
    pipeline = make_pipeline(CountVectorizer(), estimator).fit(reviews(100), ["no", "yes"] * 50)
    (found,) = xgame.explain(pipeline, "the good film")
    columns = [pipeline[0].vocabulary_[word] for word in ("the", "good", "film")]
    assert found.prediction == "yes"
    np.testing.assert_allclose(scores(found), estimator.coef_[0, columns], atol=1e-6)
    with pytest.raises(UsageError, match="would swap"):
        xgame.load_classifier(pipeline, labels="yes,no")


def test_an_unfitted_pipeline_is_refused():
    with pytest.raises(XgameError, match="Fit it first"):
        xgame.load_classifier(make_pipeline(CountVectorizer(), LogisticRegression()))


@pytest.mark.parametrize("spec", ["my_net.py:predict", "my_net:predict", "my_net.py:load"])
def test_a_file_or_module_beside_the_user(cli, spec):
    Path("my_helper.py").write_text("from test_black_boxes import as_dicts")
    Path("my_net.py").write_text(
        "from my_helper import as_dicts as predict\nload = lambda: predict"
    )
    assert "message: good" in cli("explain", "--classifier", spec, "a good film").stdout


def test_exact_ties_are_reported():
    def undecided(texts):
        return [0.9 if "good" in text else 0.5 for text in texts]

    notices = xgame.evaluate(undecided, reviews(60), layperson="bow").to_dict()["notices"]
    assert any("tie exactly" in each for each in notices)
