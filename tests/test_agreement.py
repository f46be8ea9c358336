"""xgame explains the classifier's own decision, or says why it cannot."""

from pathlib import Path

import numpy as np
import pytest

import tiny
import xgame
from toys import Keywords, additive, by_name, play, reviews, scores
from xgame import Document, NoPrediction, UsageError, XgameError
from xgame._plugins.names import typed_options


class Strict(Keywords):
    """Positive only from a probability of 0.75, so two good words less one bad are needed."""

    def decide(self, documents):
        return (self.predict(documents)[:, 1] >= 0.75) * 1


def test_the_decision_is_explained_and_not_the_likeliest_class():
    (found,) = xgame.explain(Strict(), "good and bad", "leave-one-out")
    assert found.probabilities["positive"] > 0.5
    assert found.prediction == "negative"
    np.testing.assert_allclose(scores(found), [-2, 0, 2], atol=1e-9)
    # Without "bad" the decision changes, and without "good" or "and" it does not.
    (reduced,) = xgame.explain(Strict(), "and good bad", "input-reduction")
    assert len(reduced.message) == 1
    texts = [*reviews(60), *(f"good bad n{i}" for i in range(20))]
    run = play(texts, "leave-one-out", Strict())
    assert run.to_dict()["data"]["predictions"] == {"negative": 50, "positive": 30}


def test_gradients_are_of_the_decided_class():
    classifier = additive()
    classifier.decide = lambda documents: [0] * len(documents)
    (found,) = xgame.explain(classifier, "good and bad", "topk-grad")
    np.testing.assert_allclose(scores(found), [-2, 0, 2], atol=1e-5)


@pytest.mark.parametrize("answer", [["positive"], [2], []])
def test_a_bad_decision_is_refused(answer):
    classifier = Keywords()
    classifier.decide = lambda documents: answer
    with pytest.raises(XgameError, match="index of a class"):
        xgame.explain(classifier, "good")


@pytest.mark.download
def test_a_wrapper_that_disagrees_on_the_longest_text_alone_is_refused():
    classifier, texts = additive(), [*reviews(200), "good " + "film " * 40]
    classifier.reference = Keywords().predict
    assert xgame.predict(classifier, texts).shape == (201, 2)
    classifier.reference = lambda documents: [
        [0.9, 0.1] if len(each.text) > 200 else None for each in documents
    ]
    for call in (xgame.predict, xgame.evaluate, xgame.explain):
        with pytest.raises(XgameError, match=r"'good film.*\[0.9, 0.1\] by itself.*\[0.109, 0.891"):
            call(classifier, texts)


class Refusing(Keywords):
    def predict(self, documents):
        rows = zip(documents, super().predict(documents), strict=True)
        refused = NoPrediction("it was filtered")
        return [refused if "xxx" in d.text or not d.text else row for d, row in rows]


def test_a_document_without_a_prediction_is_named_and_skipped():
    run = play(["xxx good", *reviews(100)], "leave-one-out", Refusing(), out="run")
    expected = by_name(play(reviews(100), "leave-one-out"))
    assert {name: row["csr"] for name, row in by_name(run).items()} == {
        name: row["csr"] for name, row in expected.items()
    }
    saved = xgame.load("run").to_dict()
    assert (saved["data"]["documents"], saved["data"]["unanswered"]) == (100, 1)
    assert "Skipped 1 of 101 documents, since it was filtered: 'xxx good'." in saved["notices"]
    assert np.isnan(xgame.predict(Refusing(), ["xxx", "good"])[:, 0]).tolist() == [True, False]


def test_no_prediction_at_all_gives_no_verdict():
    with pytest.raises(XgameError, match="no prediction for any document, since it was filtered"):
        play([f"xxx {text}" for text in reviews(20)], "leave-one-out", Refusing())
    with pytest.raises(XgameError, match="no prediction for 'xxx'"):
        xgame.explain(Refusing(), "xxx")


def test_a_copy_without_a_prediction_counts_as_a_tie(caplog):
    (found,) = xgame.explain(Refusing(), "good", "leave-one-out")
    np.testing.assert_allclose(scores(found), [2.1])
    assert "count as a tie" in caplog.text


def test_a_classifier_that_varies_gets_a_notice():
    class Noisy(Keywords):
        generator = np.random.default_rng(0)

        def predict(self, documents):
            noise = self.generator.dirichlet([1, 1], len(documents))
            return 0.8 * super().predict(documents) + 0.2 * noise

    for classifier, expected in ((Noisy(), True), (Keywords(), False)):
        notices = play(classifier=classifier).to_dict()["notices"]
        assert (
            any("answers differently" in text and "Turn off" in text for text in notices)
            == expected
        )


def test_predict_takes_texts():
    expected = Keywords().predict([Document("good")])
    np.testing.assert_allclose(xgame.predict(Keywords(), ["good"]), expected)
    np.testing.assert_allclose(xgame.predict(Keywords(), "good"), expected)
    with pytest.raises(UsageError, match="list of texts"):
        xgame.predict(Keywords(), [1])


@pytest.mark.parametrize(
    ("header", "options", "query_first"),
    [
        ("passage,query", {}, True),
        ("sentence,question", {}, True),
        ("passage,query", {"text_first": True}, False),
        ("premise,hypothesis", {}, False),
        ("text,query", {}, False),
        ("text,query", {"query_first": True}, True),
    ],
)
def test_a_question_is_read_before_its_passage(header, options, query_first, caplog):
    model, words = tiny.build("bert")
    Path("pairs.csv").write_text(f"{header}\nthe film was good,a bad plot\n")
    pair = ["the film was good", "a bad plot"][:: -1 if query_first else 1]
    expected = model(**words(*pair, return_tensors="pt")).logits.softmax(-1)[0].tolist()
    for classifier in ((model, words), xgame.load_classifier((model, words))):
        (found,) = xgame.explain(classifier, None, "random", data="pairs.csv", **options)
        assert list(found.probabilities.values()) == pytest.approx(expected, abs=1e-6)
    assert ("The model reads" in caplog.text) == (not options)


def test_an_option_that_cannot_be_applied_gets_a_notice(caplog):
    xgame.explain(Keywords(), "good", prompt="{text}")
    assert "--prompt has no effect" in caplog.text


def test_no_explainer_takes_the_name_of_a_baseline():
    with pytest.raises(UsageError, match="'pmi' is a baseline"):
        play(explainers={"pmi": lambda words, prediction: [1] * len(words)})


def test_an_option_may_hold_several_values():
    def target(a: list[int], b: tuple[float, ...] = (), c: "str | list[str]" = ""): ...

    given = {"a": "3", "b": "1+2.5", "c": "x+y"}
    assert typed_options(target, "it", given) == {"a": [3], "b": (1.0, 2.5), "c": "x+y"}
    with pytest.raises(UsageError, match="joined by"):
        typed_options(target, "it", {"a": "x"})
