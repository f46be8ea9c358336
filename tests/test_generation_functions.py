"""Plain functions as generating models, with known causes; and ContextCite's method."""

import numpy as np
import pytest
from scipy.special import log_expit
from sklearn.linear_model import Lasso

import toys
import xgame
from xgame import Document, UsageError, XgameError
from xgame_generation import ContextCite

CONTEXT = "Rain fell. Ada lives in Oslo. Bob sings. Ada is a nurse."
FACTS = {"Oslo.": "Ada lives in Oslo.", "A nurse.": "Ada is a nurse."}


def reader(texts, queries, answers=None):
    """Each sentence of its answer has log-odds of 3 with its fact, and of -2 without."""
    if answers is None:
        return [" ".join(said for said, fact in FACTS.items() if fact in t) for t in texts]
    return [
        [log_expit(5 * (fact in text) - 2) for said, fact in FACTS.items() if said in answer]
        for text, answer in zip(texts, answers, strict=True)
    ]


def explain(model, explainer="leave-one-out", task="generation", **options):
    return xgame.explain(
        model, CONTEXT, explainer, query="Who?", unit="sentence", task=task, **options
    )


def scores(explanation):
    return [each["score"] for each in explanation.units]


def test_a_function_gives_its_answer_and_its_probabilities():
    (whole,) = explain(reader)
    chance = np.exp(2 * log_expit(3))
    assert whole.prediction == "Oslo. A nurse."
    assert whole.score == pytest.approx(np.log(chance / (1 - chance)))
    first, second = explain(reader, task="generation:sentence=each")
    assert second.target == {"label": None, "text": "A nurse.", "start": 6, "end": 14}
    assert (scores(first), scores(second)) == (
        pytest.approx([0, 5, 0, 0]),
        pytest.approx([0, 0, 0, 5]),
    )
    assert scores(explain(reader, target="A nurse.")[0]) == pytest.approx([0, 0, 0, 5])


def test_a_function_without_probabilities_is_explained_by_the_words_that_recur(caplog):
    (found,) = explain(lambda texts, queries: ["Oslo" if "Oslo" in t else "Rome" for t in texts])
    assert scores(found) == pytest.approx([0, 2 * np.log(3), 0, 0])
    assert "gives no probabilities" in caplog.text


@pytest.mark.parametrize(
    ("function", "said"),
    [
        (lambda texts: texts, "takes one list"),
        (lambda texts, queries: "Oslo", "a list with an item for each"),
        (lambda texts, queries: [1] * len(texts), "no text"),
        (lambda t, q, answers: [0.5 if answers else "Oslo"] * len(t), "the logarithm"),
        (lambda t, q, answers: [[] if answers else "Oslo"] * len(t), "one for each token"),
        (lambda t, q, answers: ["Oslo"] * len(t), "one for each token"),
    ],
)
def test_a_function_that_breaks_the_contract_is_told_so(function, said):
    with pytest.raises(XgameError, match=said):
        explain(function)


def test_the_oracle_of_known_causes_has_the_top_fidelity():
    def oracle(words, _):
        return [float(word == "Oslo") for word in words]

    def backwards(words, _):
        return [float(word != "Oslo") for word in words[:4]] + [0] * (len(words) - 4)

    data = []
    for number in range(30):
        lines = toys.reviews(5, number, length=3)
        lines.insert(1 + number % 5, FACTS["Oslo."])
        start = (text := "\n".join(lines)).index("Oslo")
        data.append(Document(text, "Where?", highlights=((start, start + 4),)))
    explainers = {"oracle": oracle, "backwards": backwards, "cite": "context-cite"}
    run = xgame.evaluate(
        reader, data, explainers, task="generation", unit="sentence", metric="fidelity,plausibility"
    )
    found = {each["explainer"]: each["metrics"] for each in run.results}
    for metric in ("fidelity", "plausibility"):
        values = {name: found[name][metric]["value"] for name in (*explainers, "random")}
        assert values["oracle"] == values["cite"] == pytest.approx(1)
        assert abs(values["backwards"]) < 0.1 > values["random"] - 0.3
    assert run.to_dict()["conclusion"]["recommended"] in ("oracle", "cite")


def test_context_cite_is_a_lasso_on_standardised_masks_per_token():
    generator = np.random.default_rng(0)
    kept = generator.random((64, 9)) < 0.5
    odds = kept @ [4, -2, 0.3, 0, 0, 0, 0, 0, 0] + generator.normal(0, 0.1, 64)
    # The same objective, with the penalty moved instead of f.
    lasso = Lasso(0.01 * 20, tol=1e-10).fit(kept / kept.std(axis=0), odds)
    weights = ContextCite().weights(kept, odds, 20)
    assert weights == pytest.approx(lasso.coef_ / kept.std(axis=0), abs=1e-2)
    assert np.flatnonzero(weights).tolist() == [0, 1]


def test_context_cite_serves_classifiers_and_follows_the_seed():
    def predict(texts):
        return [1 / (1 + np.exp(1 - 3 * ("good" in text))) for text in texts]

    first, again, other = (
        scores(xgame.explain(predict, "a very good film", "context-cite", seed=seed)[0])
        for seed in (0, 0, 1)
    )
    assert first == again != other
    assert first == pytest.approx([0, 0, 3, 0], abs=0.03)
    with pytest.raises(UsageError, match="a keep between"):
        xgame.explain(predict, "good", "context-cite:keep=1")


def questions_first(questions, contexts, answers=None):
    return reader(contexts, questions, answers)


def with_a_setting(texts, temperature=0.0, answers=None, *, queries):
    assert temperature == 0.0
    return reader(texts, queries, answers)


def one_at_a_time(question, context, answer=None):
    assert question == "Who?"
    return reader([context], [question], answer and [answer])[0]


@pytest.mark.parametrize("function", [questions_first, with_a_setting, one_at_a_time])
def test_the_names_of_a_functions_parameters_say_what_each_gets(function):
    assert explain(function) == explain(reader)


def test_an_optional_setting_is_not_handed_the_questions():
    def summarise(texts, style="Short."):
        return [style] * len(texts)

    (found,) = xgame.explain(summarise, CONTEXT, "random", task="generation")
    assert found.prediction == "Short."
