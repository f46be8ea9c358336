from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit, softmax
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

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


TEXTS = reviews(60)
CLASSES = ["no", "yes"] * 30


def counting(estimator):
    return make_pipeline(CountVectorizer(), estimator)


def predicted(model, texts=TEXTS, **options):
    return xgame.predict(model, [Document(text) for text in texts], **options)


def decided(model, texts=TEXTS, **options):
    return [each.prediction for each in xgame.explain(model, texts, "random", **options)]


def test_the_decision_is_that_of_predict():
    model = FixedThresholdClassifier(counting(LogisticRegression()), threshold=0.75)
    own = model.fit(TEXTS, CLASSES).predict(TEXTS)
    assert (own != model.classes_[model.predict_proba(TEXTS).argmax(1)]).any()
    assert decided(model) == own.tolist()
    assert decided(model, labels="a,b") == ["b" if each == "yes" else "a" for each in own]
    np.testing.assert_allclose(predicted(model), model.predict_proba(TEXTS))


@pytest.mark.parametrize("count", [3, 4])
@pytest.mark.parametrize("searched", [False, True])
def test_one_against_one_margins_become_those_of_classes(count, searched):
    classes = np.arange(60) % count
    model = counting(SVC(decision_function_shape="ovo"))
    model = (GridSearchCV(model, {}, cv=2) if searched else model).fit(TEXTS, classes)
    margins = counting(SVC()).fit(TEXTS, classes).decision_function(TEXTS)
    np.testing.assert_allclose(predicted(model), softmax(margins, axis=1))
    assert decided(model) == [str(each) for each in model.predict(TEXTS)]


@pytest.mark.parametrize("column", ["review", 1])
def test_a_pipeline_that_reads_one_column_of_a_table(column):
    table = pd.DataFrame({"stars": range(60), "review": TEXTS})
    table = table.to_numpy() if column == 1 else table
    model = make_pipeline(
        make_column_transformer((CountVectorizer(), column)), LogisticRegression()
    ).fit(table, CLASSES)
    np.testing.assert_allclose(predicted(model), model.predict_proba(table))
    assert decided(model) == model.predict(table).tolist()


def test_estimators_that_need_more_than_texts_are_refused_with_the_fix():
    columns = make_column_transformer((CountVectorizer(), "review"), remainder="passthrough")
    model = make_pipeline(columns, LogisticRegression())
    model.fit(pd.DataFrame({"stars": range(60), "review": TEXTS}), CLASSES)
    with pytest.raises(UsageError, match="columns review, stars"):
        xgame.load_classifier(model)
    with pytest.raises(UsageError, match="make_pipeline"):
        xgame.load_classifier(model[-1])


@pytest.mark.parametrize(
    ("estimator", "second"),
    [
        (OneVsRestClassifier(LogisticRegression()), lambda m: m.predict_proba(TEXTS)[:, 1]),
        (ClassifierChain(LogisticRegression()), lambda m: m.predict_proba(TEXTS)[:, 1]),
        (MultiOutputClassifier(LogisticRegression()), lambda m: m.predict_proba(TEXTS)[1][:, 1]),
        (RandomForestClassifier(5, random_state=0), lambda m: m.predict_proba(TEXTS)[1][:, 1]),
        (RidgeClassifier(), lambda m: expit(m.decision_function(TEXTS)[:, 1])),
    ],
)
def test_one_label_of_a_multi_label_estimator(estimator, second):
    tags = np.array([[word in text for word in ("film", "plot", "night")] for text in TEXTS], int)
    model = counting(estimator).fit(TEXTS, tags)
    with pytest.raises(UsageError, match=r"multi-label.*--labels: one of 0, 1, 2"):
        xgame.load_classifier(model)
    np.testing.assert_allclose(predicted(model, labels="1")[:, 1], second(model), atol=1e-9)
    assert decided(model, labels="1") == ["1" if y else "not 1" for y in model.predict(TEXTS)[:, 1]]


class SetFit:
    """Its labels need not be in the order of its head's classes."""

    def __init__(self, labels, classes):
        self.labels, self.model_head = labels, SimpleNamespace(classes_=np.array(classes))
        self.model_body = torch.nn.Dropout()

    def predict_proba(self, inputs, batch_size=32):
        self.model_body.eval()
        return torch.tensor(chances(inputs))

    def predict(self, inputs):
        found = self.model_head.classes_[self.predict_proba(inputs).argmax(1).numpy()]
        return [self.labels[i] for i in found] if self.labels and found.dtype == int else found

    __call__ = predict


@pytest.mark.parametrize(
    ("labels", "classes", "second"),
    [(["no", "yes"], [0, 1], "yes"), (["yes", "no"], ["no", "yes"], "yes"), (None, [0, 1], "1")],
)
def test_setfit(labels, classes, second):
    model = SetFit(labels, classes)
    model.model_body.train()
    (found,) = xgame.explain(model, "a good film")
    assert found.prediction == second
    np.testing.assert_allclose(scores(found), [0, 2, 0], atol=1e-6)
    assert model.model_body.training


class FastText:
    labels = ["__label__no", "__label__yes"]
    get_sentence_vector = predict = None

    def __init__(self, loss):
        names = {"model": SimpleNamespace(name="supervised"), "loss": SimpleNamespace(name=loss)}
        settings = SimpleNamespace(label="__label__", **names)
        self.f = SimpleNamespace(getArgs=lambda: settings, predict=self._line)

    def get_labels(self):
        return self.labels

    def _line(self, line, k, threshold, errors):
        assert (line.index("\n"), k) == (len(line) - 1, -1)
        return sorted(zip(chances([line])[0], self.labels, strict=True), reverse=True)


def test_fasttext():
    for loss, labels in (("softmax", None), ("ova", "yes")):
        (found,) = xgame.explain(FastText(loss), "a good\nfilm", labels=labels)
        assert found.prediction == "yes"
        np.testing.assert_allclose(scores(found), [0, 2, 0], atol=1e-6)
    with pytest.raises(UsageError, match="multi-label"):
        xgame.load_classifier(FastText("ova"))


class CrossEncoder(torch.nn.Module):
    """A reranker, whose logit is 1 more for each time that the second text has the first."""

    model = SimpleNamespace(config=SimpleNamespace(id2label={0: "LABEL_0"}))

    def __init__(self, activation):
        super().__init__()
        self.activation_fn = activation

    def predict(self, sentences, show_progress_bar):
        self.eval()
        return self.activation_fn(torch.tensor([b.count(a) - 0.5 for a, b in sentences])).numpy()


@pytest.mark.parametrize("activation", [torch.nn.Identity(), torch.nn.Sigmoid()])
def test_a_cross_encoder(activation):
    model = CrossEncoder(activation)
    (found,) = xgame.explain(model, "a dog runs", query="dog")
    assert found.probabilities["1"] == pytest.approx(expit(0.5))
    np.testing.assert_allclose(scores(found), [0, 1, 0], atol=1e-6)
    assert decided(model, "a dog runs", query="dog", text_first=True) == ["0"]
    assert model.training
    with pytest.raises(UsageError, match="classifies pairs"):
        xgame.explain(model, "a dog runs")


def records(texts):
    ranked = (sorted(each.items(), key=lambda pair: -pair[1]) for each in as_dicts(texts))
    return [[{"label": label, "score": score} for label, score in each] for each in ranked]


def likeliest(texts):
    return [each[0] for each in records(texts)]


def zero_shot(texts):
    found = [
        {"sequence": "", "labels": list(each), "scores": list(each.values())}
        for each in as_dicts(texts)
    ]
    return found[0] if len(texts) == 1 else found


@pytest.mark.parametrize(
    ("function", "labels"), [(records, None), (zero_shot, None), (likeliest, Keywords.labels)]
)
def test_a_function_that_hands_on_the_records_of_a_pipeline(function, labels):
    assert xgame.load_classifier(function, labels=labels).labels == Keywords.labels
    np.testing.assert_allclose(predicted(function, labels=labels), chances(TEXTS))


@pytest.mark.parametrize(
    ("function", "labels", "message"),
    [
        (likeliest, None, "top_k=None"),
        (likeliest, "negative,neutral,positive", "top_k=None"),
        (likeliest, "no,yes", "does not fit the labels"),
        (lambda t: [[{"label": x, "score": 0.9} for x in "ab"]], None, "multi-label"),
        (lambda t: [[{"entity": "PER", "score": 0.9}]], None, "token classification"),
    ],
)
def test_records_that_hold_too_little_are_refused_with_the_fix(function, labels, message):
    with pytest.raises(XgameError, match=message):
        predicted(function, ["good"], labels=labels)


@pytest.mark.parametrize("form", ["pairs", "records", "tuples", "single"])
def test_a_threshold_is_heeded_in_any_form_of_predict(form):
    class Strict:
        classes_ = ["no", "yes"]

        def predict_proba(self, texts):
            return [[0.3, 0.7] for _ in texts]

        def predict(self, texts):
            if form == "single":
                return texts.lower() and "no"
            return [{"label": "no", "score": 0.3} if form == "records" else ("no", 0.3)] * len(
                texts
            )

    class Paired(Strict):
        def predict_proba(self, texts, queries=None):
            return super().predict_proba(texts)

        def predict(self, texts, queries=None):
            return ["no" if queries == ["why"] else "yes"] * len(texts)

    model, query = (Paired(), "why") if form == "pairs" else (Strict(), None)
    (found,) = xgame.explain(model, "a film", query=query)
    assert (found.prediction, found.probabilities["yes"]) == ("no", pytest.approx(0.7))
