"""Plain functions as regressors, taggers and models that answer. Their causes are known."""

import re

import numpy as np
import pytest
from scipy.special import expit, logit

import xgame
from toys import by_name, oracle, reversed_oracle, reviews, scores, weight
from xgame import Document, XgameError

FLOOR = logit(1e-6)


def total(text):
    return sum(map(weight, xgame.split_words(text)))


def rate(texts):
    return np.array([total(text) for text in texts])


def tag(text):
    """Sam is a HERO beside a good word, and else a FOE."""
    chance = expit(total(text) + 0.5)
    label, score = ("HERO", chance) if chance > 0.5 else ("FOE", 1 - chance)
    found = re.finditer("Sam", text)
    return [{"start": m.start(), "end": m.end(), "label": label, "score": score} for m in found]


def answer(question, context):
    start = context.index(question)
    found = {"answer": question, "start": start, "end": start + len(question)}
    return found | {"score": expit(total(context))}


def with_sam(text):
    words = text.split()
    return " ".join([*words[:4], "Sam", *words[4:]])


@pytest.mark.parametrize(
    ("task", "model", "query"),
    [("regression", rate, None), ("tagging", tag, None), ("answering", answer, "Sam")],
)
def test_the_oracle_has_the_top_fidelity(task, model, query):
    data = [Document(with_sam(text), query) for text in reviews(80)]
    options = {"layperson": "bow"} if task == "tagging" else {}
    explainers = [oracle, reversed_oracle, "leave-one-out"]
    run = xgame.evaluate(model, data, explainers, k=1, task=task, **options)
    rows = by_name(run)
    fidelity = {n: rows[n]["metrics"]["fidelity"]["value"] for n in ("oracle", "reversed_oracle")}
    assert fidelity == pytest.approx({"oracle": 1, "reversed_oracle": 0}, abs=0.05)
    assert run.conclusion["recommended"] == "leave-one-out"  # The oracle never asks the model.
    assert rows["oracle"]["csr"] == (1 if task == "tagging" else None)
    assert ("There is no CSR" in " ".join(run.conclusion["notes"])) == (task != "tagging")


def overlap(text, query):
    return 10 * total(text) + total(query)


def annotated(a: str, b: str):
    return overlap(a, b)


@pytest.mark.parametrize(
    "function",
    [
        overlap,
        annotated,
        lambda a, b: overlap(a, b),
        lambda query, passage: overlap(passage, query),
        lambda *, question, context: {"label": "LABEL_0", "score": overlap(context, question)},
        lambda texts, queries=None: map(overlap, texts, queries),
        lambda queries, docs: np.array([[each] for each in map(overlap, docs, queries)]),
        lambda pairs: [overlap(*each) for each in pairs],
        lambda *columns: list(map(overlap, *columns)),
    ],
)
def test_the_signatures_of_a_pair(function):
    for side, expected in (("text", [0, 20]), ("query", [-2, 0])):
        task = f"regression:side={side}"
        (found,) = xgame.explain(function, "a good", "leave-one-out", query="bad end", task=task)
        assert (found.score, scores(found).tolist()) == (18, expected)


def test_a_vanished_entity_has_the_least_probability(cli):
    (found,) = xgame.explain(tag, "the dull Sam", "leave-one-out", task="tagging")
    assert found.target == {"label": "FOE", "text": "Sam", "start": 9, "end": 12}
    assert scores(found) == pytest.approx([0, 1.5 - FLOOR, 0])
    (found,) = xgame.explain(tag, "Sam", "leave-one-out", task="tagging:hide_entity=true")
    assert scores(found) == pytest.approx([0.5 - FLOOR])
    flags = ["--task", "tagging", "--classifier", "test_task_functions:tag"]
    assert "HERO" in cli("explain", "good Sam", *flags).stdout


def test_the_records_of_single_tokens_are_joined():
    text, labels = "a b c d e f g", ["B-PER", "I-PER", None, "I-PER", "B-LOC", "E-LOC", "S-LOC"]
    records = [
        {"entity": label, "index": i, "start": 2 * i, "end": 2 * i + 1, "score": (i + 1) / 10}
        for i, label in enumerate(labels)
        if label
    ]
    found = xgame.explain(lambda texts: [records] * len(texts), text, "random", task="tagging")
    assert [(e.prediction, e.target["text"], round(expit(e.score), 3)) for e in found] == [
        *[("PER", "a b", 0.15), ("PER", "d", 0.4), ("LOC", "e f", 0.55), ("LOC", "g", 0.7)]
    ]


def test_answers_may_be_several_or_bare_texts():
    def several(question, context):
        return [{"answer": "Ann", "score": 0.2}, {"answer": "Sam", "score": 0.7}]

    def bare(question, context):
        return "Sam" if "met" in context else None

    options = {"query": "Who?", "task": "answering"}
    for target, expected in ((None, 0.7), ("ann", 0.2)):
        (found,) = xgame.explain(several, "Ann met Sam", "random", target=target, **options)
        assert expit(found.score) == pytest.approx(expected)
    with pytest.raises(XgameError, match="gives the answer 'met' no score"):
        xgame.explain(several, "Ann met Sam", "random", target="met", **options)
    (found,) = xgame.explain(bare, "Ann met Sam", "leave-one-out", **options)
    assert scores(found) == pytest.approx([0, -2 * FLOOR, 0])


def test_plausibility_credits_the_sentence_that_holds_the_answer():
    data = []
    for text in reviews(30):
        text = f"the end of a long day .\nSam {text} .\nthe old road ."
        data.append(Document(text, "Sam", highlights=((24, 27),)))
    options = {"task": "answering", "unit": "sentence", "metric": "plausibility"}
    rows = by_name(xgame.evaluate(answer, data, "leave-one-out", **options))
    assert rows["leave-one-out"]["metrics"]["plausibility"]["value"] == 1
    assert rows["random"]["metrics"]["plausibility"]["value"] < 0.6


@pytest.mark.parametrize(
    ("task", "returned", "message"),
    [
        ("regression", [0.2, 0.8], "must return one number"),
        ("regression", "3", "must return one number"),
        ("regression", float("nan"), "returned NaN"),
        ("tagging", ["O", "PER"], "a list of entities such as"),
        ("tagging", [{"start": 0, "end": 3}], "has no label"),
        ("tagging", [{"start": 0, "end": 30, "label": "PER"}], "no characters of it"),
        ("tagging", [{"start": 0, "end": 3, "label": "PER", "score": 7.1}], "no probability"),
        ("answering", {"answer": "Sam", "start": 1, "end": 1}, "not at that place"),
        ("answering", "Bob", "not at that place"),
        ("answering", 0.5, "an answer such as"),
    ],
)
def test_a_wrong_return_value_gets_one_message(task, returned, message):
    query = "Who?" if task == "answering" else None
    with pytest.raises(XgameError, match=message):
        xgame.explain(lambda text, query=None: returned, "met Sam", task=task, query=query)


def test_a_function_that_does_not_fit_the_data_is_told_how():
    for function, query, message in (
        (lambda texts: 3, None, "must return a list that has, for each text, one number"),
        (rate, "why", "takes texts alone"),
        (overlap, None, "Give --query"),
    ):
        with pytest.raises(XgameError, match=message):
            xgame.explain(function, "good", task="regression", query=query)


def test_a_target_that_no_entity_has_is_not_taken_for_a_text_without_entities(caplog):
    assert not xgame.explain(tag, "good old Sam", "random", task="tagging", target="PER")
    assert "not the target are left out" in caplog.text


def test_it_is_said_that_an_explained_query_stands_as_the_text(caplog):
    (found,) = xgame.explain(overlap, "a film", "random", query="why", task="regression:side=query")
    assert (found.text, found.query) == ("why", "a film")
    assert "change places" in caplog.text


def test_the_table_names_the_unit_and_no_check_that_is_for_classifiers_alone():
    data = ["\n".join(reviews(4, number, length=3)) for number in range(12)]
    run = xgame.evaluate(rate, data, "leave-one-out", task="regression", unit="sentence")
    shown = " ".join(repr(run).split())
    assert "response to hiding sentences that the k picked sentences" in shown
    assert "passed" in shown
    assert not re.search("classifier|encodes-label|of 3|random words", shown)
    assert run.results[0]["findings"]["ignores-model"]["text"] == "It consults the model."
