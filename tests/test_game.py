"""The engine, on a classifier whose deciding words are known."""

import random

import numpy as np
import pytest

import xgame
from toys import Keywords, by_name, oracle, play, reversed_oracle, reviews
from xgame import Document, Selection, XgameError


def truth(text):
    return Keywords.labels[Keywords().predict([Document(text)]).argmax()]


def test_oracle_beats_random_which_beats_the_reversed_oracle():
    run = play(reviews(400), [oracle, reversed_oracle], k=5, layperson="bow")
    rows = by_name(run)
    assert rows["oracle"]["csr"] == 1
    assert rows["oracle"]["mean_words"] == 1  # Zeros are dropped.
    assert rows["oracle"]["beats_random"] is True
    assert 0.85 > rows["random"]["csr"] > rows["reversed_oracle"]["csr"] + 0.05
    assert rows["reversed_oracle"]["beats_random"] is False
    assert rows["no-words"]["csr"] == 0.5
    assert rows["all-words"]["csr"] > 0.95


def test_layperson_learns_the_prediction_and_never_the_gold_label():
    other = {"negative": "positive", "positive": "negative"}
    classifier = Keywords()
    seen = []

    class Peeking:
        def explain(self, batch):
            seen.extend(batch.documents)
            return [oracle(words, None) for words in batch.words]

    documents = [Document(text, label=other[truth(text)]) for text in reviews(100)]
    run = play(documents, Peeking(), classifier)
    assert run.to_dict()["classifier"]["accuracy"] == 0
    assert (run.results[0]["csr"], run.results[0]["layperson_accuracy"]) == (1, 0)
    seen += [document for call in classifier.calls for document in call]
    assert len(seen) >= 200
    assert {document.label for document in seen} == {None}


class Memoriser:
    """A layperson that fails if it is asked about a message, or a tag, that it trained on."""

    def fit(self, messages, predictions):
        assert not hasattr(self, "tags"), "a layperson was reused"
        self.tags = {w for message in messages for w in message.words if w.startswith("tag")}
        return self

    def predict(self, messages):
        assert not self.tags & {word for message in messages for word in message.words}
        return ["positive"] * len(messages)


def tagged(count):
    """Each tag stands in a document, its duplicate, and another document of its group."""
    texts = reviews(2 * count)
    return [
        document
        for i in range(count)
        for document in (
            Document(f"tag{i} {texts[i]}", group=f"g{i}"),
            Document(f"TAG{i}  {texts[i]}"),
            Document(f"tag{i} {texts[count + i]}", group=f"g{i}"),
        )
    ]


class Learner:
    """An explainer that marks the tags that it was not fitted on."""

    def __init__(self, known=None):
        self.known = known

    def fit(self, batch):
        return Learner({words[0].lower() for words in batch.words})

    def explain(self, batch):
        return [
            [float(i == 0 and word.lower() not in self.known) for i, word in enumerate(words)]
            for words in batch.words
        ]


def test_nothing_of_a_scored_fold_reaches_training():
    run = play(tagged(30), Learner(), layperson=Memoriser())
    assert by_name(run)["Learner"]["mean_words"] == 1
    documents = list(run.documents())
    assert np.bincount([each["fold"] for each in documents]).tolist() == [18] * 5
    assert all(e["guess"] is not None for each in documents for e in each["explanations"])


def test_the_leak_detector_detects_a_leak():
    leaky = [f"tag0 {text}" for text in reviews(30)]
    with pytest.raises(XgameError, match="layperson failed with AssertionError"):
        play(leaky, layperson=Memoriser())


def test_official_splits_drop_training_copies_of_test_documents():
    documents = tagged(40)
    splits = {"train": documents[:63], "test": documents[60:], "validation": ["unused"]}
    summary = play(splits, Learner(), layperson=Memoriser()).to_dict()
    assert summary["data"]["protocol"] == "splits"
    assert [summary["data"][n] for n in ("documents", "training_documents", "overlap")] == [
        60,
        60,
        3,
    ]
    assert summary["results"][0]["mean_words"] == 1


def test_a_fit_that_returns_itself_is_refused():
    class Sticky(Learner):
        def fit(self, batch):
            return self

    with pytest.raises(XgameError, match="fresh explainer"):
        play(explainers=Sticky())


@pytest.mark.parametrize("limit", [None, 60])
def test_order_and_batch_size_change_nothing_but_the_seed_does(limit):
    def outcome(texts, **options):
        run = play(texts, limit=limit, **options)
        return sorted((d["text"], d["fold"], str(d["explanations"])) for d in run.documents())

    texts = reviews(80)
    first = outcome(texts)
    assert outcome(random.Random(1).sample(texts, 80), batch_size=7) == first
    assert outcome(texts, seed=1) != first


@pytest.mark.parametrize(
    ("values", "k", "rank", "message"),
    [
        ([1, -5, 0.5], 1, "magnitude", ["b"]),
        ([1, -5, 0.5], 1, "signed", ["c"]),
        ([1, -5, 0.5], 3, "signed", ["a", "c"]),
        ([1, 1, 1], 2, "magnitude", ["b", "c"]),
        ([0, 2, 0], 3, "magnitude", ["b"]),
        ([0, 0, 0], 3, "magnitude", []),
        ([3, 2, 1], 9, "magnitude", ["a", "b", "c"]),
        ([3, 2, 1], 0, "magnitude", []),
    ],
)
def test_messages(tmp_path, values, k, rank, message):
    (tmp_path / "mine.py").write_text(f"def fixed(words, prediction): return {values}")
    (found,) = xgame.explain(Keywords(), "C b A", f"mine.py:fixed:rank={rank}", k=k)
    assert found.message == message


def test_a_repeated_word_keeps_each_of_its_scores_and_counts_twice():
    (found,) = xgame.explain(Keywords(), "good x Good", lambda words, _: [3, 1, 2], k=2)
    assert [word["score"] for word in found.words] == [3, 1, 2]
    assert found.message == ["good", "good"]


def test_a_sweep_has_a_row_per_k_and_compares_within_k():
    run = play(k=[3, 0, 1])
    assert [(row["explainer"], row["k"]) for row in run.results] == [
        *(("oracle", k) for k in (0, 1, 3)),
        ("no-words", 0),
        *(("random", k) for k in (0, 1, 3)),
        *(("pmi", k) for k in (0, 1, 3)),
        ("all-words", None),
    ]
    assert [each["k"] for each in run.comparisons] == [0, 0, 0, 1, 1, 1, 3, 3, 3]
    assert run.conclusion["k"] == 3


def test_an_explainer_with_its_own_k_meets_random_at_its_length():
    class Three:
        def explain(self, batch):
            return [Selection(np.argsort(oracle(words, None))[-3:]) for words in batch.words]

    Three.unwatched = True
    run = play(reviews(200), [Three(), "leave-one-out"], k=1)
    row = by_name(run)["Three"]
    assert (row["k"], row["mean_words"], row["beats_random"]) == (None, 3, True)
    pairs = [(each["a"], each["b"], each["k"]) for each in run.comparisons]
    assert [pair for pair in pairs if "Three" in pair] == [("Three", "random", 3)]
    assert run.conclusion["best"] == ["leave-one-out"]
    assert (
        "Three picks its own number of words, 3.0 on average, so it is not ranked"
        in run.conclusion["text"]
    )


def test_draws_multiply_the_training_messages_only():
    sizes = []

    class Counting(Memoriser):
        def fit(self, messages, predictions, groups):
            sizes.append((len(messages), len(set(messages)) > 80, len(set(groups))))
            return super().fit(messages, predictions)

    run = play(explainers="random:draws=3", layperson=Counting(), k=5)
    assert sizes[:10] == [(80, False, 80)] * 5 + [(240, True, 80)] * 5  # all-words comes first.
    assert run.results[0]["documents"] == 100


def test_conclusions_name_ties_and_failures():
    tie = play(explainers={"one": "leave-one-out", "two": "leave-one-out"}).conclusion
    assert tie["best"] == ["one", "two"]
    assert "cannot tell them apart" in tie["text"]

    def blind(words, prediction):
        return reversed_oracle(words, prediction)

    blind.unwatched = True
    none = play(explainers=blind).conclusion
    assert none["best"] == []
    assert "no ranked explainer has a significantly higher CSR than random" in none["text"]


def test_csr_and_accuracy_can_be_recounted_from_the_stored_table(tmp_path):
    texts = reviews(60)
    labels = [truth(t) if i % 3 else ("negative", None)[i % 2] for i, t in enumerate(texts)]
    play([Document(t, label=g) for t, g in zip(texts, labels, strict=True)], out=tmp_path / "run")
    run = xgame.load(tmp_path / "run")
    documents = list(run.documents())
    assert [each["label"] for each in documents] == labels
    for column, row in enumerate(run.results):
        guesses = [(d["explanations"][column]["guess"], d) for d in documents]
        assert row["csr"] == np.mean([guess == d["prediction"] for guess, d in guesses])
        right = [guess == d["label"] for guess, d in guesses if d["label"]]
        assert row["layperson_accuracy"] == np.mean(right)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ([float("nan"), 0.5], "NaN or infinity"),
        ([3.0, -1.0], "sum to 1"),
        ([0.2, 0.3, 0.5], "a column per label"),
    ],
)
def test_a_classifier_that_returns_nonsense_is_refused(answer, message):
    class Broken(Keywords):
        def predict(self, documents):
            return [answer] * len(documents)

    with pytest.raises(XgameError, match=message):
        play(classifier=Broken())
