import numpy as np
import pytest
import torch
from scipy import sparse, stats
from scipy.special import softmax
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from threadpoolctl import threadpool_info, threadpool_limits
from transformers import AutoModel, AutoTokenizer

import xgame
from toys import BAD, FILLER, GOOD, Keywords, by_name, oracle, play, reviews
from xgame import Message, XgameError
from xgame.testing import check_layperson
from xgame_laypeople._embedding import WordVectors, word_vectors
from xgame_laypeople._linear import BagOfWords
from xgame_laypeople._regression import STRENGTHS, Block, Features, Objective, fit
from xgame_laypeople._vectors import ENGLISH, Vectors


@pytest.mark.parametrize("classes", ["ab", "abc"])
def test_bow_is_logistic_regression_on_counts(classes):
    texts = reviews(300, length=5)
    noisy = np.random.default_rng(0).random(300) < 0.2
    targets = [classes[(i % 2 + flip) % len(classes)] for i, flip in enumerate(noisy)]
    messages = [Message(tuple(text.split())) for text in texts]
    fitted = BagOfWords().fit(messages[:200], targets[:200])
    counts = CountVectorizer(analyzer=str.split).fit_transform(texts)
    plain = LogisticRegression(C=fitted.strength, tol=1e-8).fit(counts[:200], targets[:200])
    assert fitted.predict(messages[200:]) == list(plain.predict(counts[200:]))


@pytest.mark.parametrize("classes", [2, 4])
def test_factored_features_give_scikit_learns_weights(classes):
    rng = np.random.default_rng(0)
    counts, table = np.float32(rng.poisson(0.3, (200, 20))), np.float32(rng.normal(size=(20, 6)))
    targets = (counts @ rng.normal(size=(20, classes)) + rng.normal(size=(200, classes))).argmax(1)
    features = Features([Block(sparse.csr_array(counts)), Block(sparse.csr_array(counts), table)])
    weights, strength = fit(features, targets, np.arange(200) % 3)
    plain = LogisticRegression(C=strength, tol=1e-9, max_iter=5000)
    plain.fit(np.hstack([counts, counts @ table], dtype=float), targets)
    assert pytest.approx(plain.coef_, abs=0.03) == weights[:-1].T
    assert weights[-1] == pytest.approx(plain.intercept_, abs=0.03)


@pytest.mark.parametrize(("messages", "classes"), [(1500, 2), (20_000, 2), (12_000, 4)])
def test_rare_words_are_learned_from_any_number_of_messages(messages, classes):
    rng, words = np.random.default_rng(0), messages // 4
    sent = rng.integers(words, size=5 * messages)
    counts = sparse.csr_matrix((np.ones(len(sent)), sent, range(0, len(sent) + 1, 5)))
    leaning = counts @ rng.normal(size=(words, classes))
    targets, folds = (leaning + rng.gumbel(size=leaning.shape)).argmax(1), np.arange(messages) % 3
    weights, strength = fit(Features([Block(counts.astype(np.float32))]), targets, folds)
    exact = GridSearchCV(
        LogisticRegression(solver="newton-cg", tol=1e-9),
        {"C": STRENGTHS},
        scoring="neg_log_loss",
        cv=PredefinedSplit(folds),
    ).fit(counts, targets)
    assert strength == exact.best_params_["C"]
    assert pytest.approx(exact.best_estimator_.coef_, abs=0.1) == weights[:-1].T


def test_many_classes_are_guessed_as_well_as_after_the_whole_grid():
    rng, words, classes = np.random.default_rng(0), 300, 12
    sent = rng.integers(words, size=5 * 5000)
    counts = sparse.csr_matrix((np.ones(len(sent), np.float32), sent, range(0, len(sent) + 1, 5)))
    leaning = counts @ rng.normal(size=(words, classes))
    targets, folds = (leaning + rng.gumbel(size=leaning.shape)).argmax(1), np.arange(1500) % 3
    weights, _ = fit(Features([Block(counts[:1500])]), targets[:1500], folds)
    exact = GridSearchCV(
        LogisticRegression(solver="newton-cg", tol=1e-6),
        {"C": STRENGTHS},
        scoring="neg_log_loss",
        cv=PredefinedSplit(folds),
    ).fit(counts[:1500].astype(float), targets[:1500])
    guesses = Features([Block(counts[1500:])]).logits(weights).argmax(1)
    expected = np.mean(exact.predict(counts[1500:]) == targets[1500:])
    assert np.mean(guesses == targets[1500:]) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("signal", "best"), [(0, 0.01), (0.3, 0.03), (0.6, 0.3), (20, 30)])
def test_the_search_finds_the_strength_that_the_whole_grid_does(signal, best):
    rng, folds = np.random.default_rng(0), np.arange(600) % 3
    rows = np.float32(rng.poisson(0.1, (600, 40)))
    targets = 1 * (signal * rows @ rng.normal(size=40) + rng.logistic(size=600) > 0)
    exact = GridSearchCV(
        LogisticRegression(solver="newton-cholesky", tol=1e-9),
        {"C": STRENGTHS},
        scoring="neg_log_loss",
        cv=PredefinedSplit(folds),
    ).fit(rows.astype(float), targets)
    assert fit(Features([Block(rows)]), targets, folds)[1] == exact.best_params_["C"] == best


@pytest.mark.parametrize("outputs", [1, 3])
def test_the_objective_is_the_log_loss_and_has_its_derivatives(outputs):
    rng = np.random.default_rng(0)
    rows, targets = rng.normal(size=(40, 5)), np.arange(40) % max(2, outputs)
    objective = Objective(Features([Block(rows)]), targets, outputs, strength=0.5)
    point, direction = rng.normal(size=(2, 6 * outputs))
    weights = point.reshape(6, outputs)
    logits = np.pad(rows @ weights[:-1] + weights[-1], [(0, 0), (int(outputs == 1), 0)])
    loss = log_loss(targets, softmax(logits, axis=1), normalize=False)
    value, gradient = objective.value_and_gradient(point)
    assert value == pytest.approx(loss + (weights[:-1] ** 2).sum())
    above, below = (objective.value_and_gradient(point + h * direction) for h in (1e-5, -1e-5))
    assert gradient @ direction == pytest.approx((above[0] - below[0]) / 2e-5)
    assert objective.hessian_times(point, direction) == pytest.approx((above[1] - below[1]) / 2e-5)


@pytest.fixture(params=["bow", "vectors"])
def layperson(request, bert_folder):
    return BagOfWords() if request.param == "bow" else Vectors(bert_folder)


@pytest.mark.parametrize("grouped", [False, True])
def test_neither_order_nor_threads_change_a_weight(layperson, grouped):
    rng, found = np.random.default_rng(0), []
    messages = [Message(tuple(text.split())) for text in reviews(400, length=5)]
    targets, groups = rng.choice(list("abcdefgh"), 400), rng.integers(150, size=400)
    for threads in (1, 2):
        order = rng.permutation(400)
        with threadpool_limits(threads):
            before = threadpool_info()
            given = [messages[i] for i in order], targets[order].tolist()
            layperson.fit(*given, groups[order] if grouped else None).predict(messages)
            assert threadpool_info() == before
        found.append(layperson._weights)
    np.testing.assert_array_equal(*found)


def test_empty_messages_get_the_commoner_class(layperson):
    fitted = layperson.fit([Message(())] * 10, ["a"] * 3 + ["b"] * 7)
    assert fitted.predict([Message(()), Message(("new",))]) == ["b", "b"]
    assert fitted.predict([]) == []


def test_one_class_and_rare_classes(layperson):
    messages = [Message((word,)) for word in FILLER]
    assert layperson.fit(messages, ["a"] * 30).predict(messages[:1]) == ["a"]
    assert layperson.fit(messages, ["a"] * 28 + ["b", "c"]).predict(messages[:1]) == ["a"]


def test_message_and_query_are_related(layperson):
    """The class is whether the two share a word, which no sum of their counts can tell."""
    pairs = [(a, b) for i, a in enumerate(FILLER) for b in (a, FILLER[i - 1])]
    messages = [Message((a,), b) for a, b in pairs]
    targets = [str(a == b) for a, b in pairs]
    assert layperson.fit(messages[:40], targets[:40]).predict(messages[40:]) == targets[40:]


@pytest.mark.download
def test_word_vectors_are_the_encoders_on_any_number_of_cores():
    words, tables = [*FILLER, "unbelievably", "heartwarming", "overlong"], []
    try:
        for cores in (3, 1):
            torch.set_num_threads(cores)
            tables.append(WordVectors(ENGLISH).table(words)[0])
            assert torch.get_num_threads() == cores
    finally:
        torch.set_num_threads(1)
    np.testing.assert_array_equal(*tables)
    model, tokenizer = AutoModel.from_pretrained(ENGLISH), AutoTokenizer.from_pretrained(ENGLISH)
    for word, vector in zip(words, tables[0], strict=True):
        states = model(**tokenizer(word, return_tensors="pt")).last_hidden_state[0]
        assert vector == pytest.approx(states.mean(0).tolist(), abs=1e-5)


@pytest.mark.download
def test_pretrained_vectors_carry_over_to_unseen_words():
    train = [Message((word,)) for word in GOOD + BAD] * 3
    targets = (["up"] * 4 + ["down"] * 4) * 3
    unseen = [Message((word,)) for word in ("excellent", "wonderful", "terrible", "horrible")]
    assert Vectors().fit(train, targets).predict(unseen) == ["up", "up", "down", "down"]
    table, known = word_vectors(ENGLISH).table(["good", "饭", "замечательный"])
    assert known.tolist() == [True, False, False]
    assert table[0].any()
    assert not table[1:].any()


def test_low_coverage_is_warned_of_once(bert_folder):
    texts = [f"好 吃 的 饭 {text}" for text in reviews(30, length=2)]
    notices = play(texts, layperson=f"vectors:model={bert_folder}").to_dict()["notices"]
    assert sum("paraphrase-multilingual" in notice for notice in notices) == 1


def test_missing_vectors_name_bow(tmp_path):
    with pytest.raises(XgameError, match="--layperson bow"):
        play(layperson=f"vectors:model={tmp_path}")


class Biased(Keywords):
    """Says "positive" to everything, if less significantly to bad words."""

    def predict(self, documents):
        return softmax(np.log(super().predict(documents)) + np.array([0, 9]), axis=1)


def test_a_language_models_bias_is_taken_off_and_it_learns_no_code(monkeypatch):
    reader = Biased()
    monkeypatch.setattr(xgame, "load_classifier", lambda *_, **__: reader)
    rows = by_name(play(None, [oracle, "cheat:kind=length"], layperson="llm:any", k=4))
    assert rows["oracle"]["csr"] == 1
    assert rows["cheat:kind=length"]["csr"] < 0.7
    low, high = rows["no-words"]["csr_interval"]
    assert (low, high) == pytest.approx(stats.binomtest(50, 100).proportion_ci(method="wilson"))
    clouds = [document.text.split(", ") for call in reader.calls for document in call]
    assert any(words != sorted(words) for words in clouds)


@pytest.mark.download
def test_a_real_language_model_keeps_the_contract():
    check_layperson("llm:google/flan-t5-small")
    with pytest.raises(XgameError, match="llm:MODEL"):
        play(layperson="llm")
