"""Fidelity, the other metrics, and the recommendation, on models whose causes are known."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import expit

import xgame
from test_tasks_and_metrics import Counting
from toys import Keywords, additive, by_name, oracle, play, reviews
from xgame import Document, Selection, UsageError
from xgame._engine.rounds import Rounds
from xgame.testing import parametrize_with_checks
from xgame_audit._fidelity import _Copies

WEIGHTS = {f"w{i}": w for i, w in enumerate(np.random.default_rng(0).standard_t(4, 400) / 2)}


def texts(count, length=14):
    rng = np.random.default_rng(1)
    return [" ".join(rng.choice(list(WEIGHTS), length, replace=False)) for _ in range(count)]


class Linear:
    labels = ["no", "yes"]

    def __init__(self):
        self.asked = []

    def fingerprint(self):
        return "1"

    def predict(self, documents):
        self.asked += [each.text for each in documents]
        z = np.array([sum(WEIGHTS[w] for w in each.text.split()) for each in documents], float)
        return np.stack([expit(-z), expit(z)], axis=1)


def noisy(size):
    def explainer(words, prediction):
        noise = np.random.default_rng([int(w[1:]) for w in words]).normal(size=len(words))
        sign = 1 if prediction == "yes" else -1
        return sign * np.array([WEIGHTS[w] for w in words]) + size * noise

    explainer.unwatched = True
    return explainer


def run(explainers, data=None, model=None, **options):
    options = {"k": 3, "metric": "fidelity", "layperson": "vectors"} | options
    return play(data or texts(300), explainers, model or Linear(), **options)


def fidelity(found, name):
    return by_name(found)[name]["metrics"]["fidelity"]


@pytest.mark.parametrize("k", [1, 3, 12])
def test_on_a_linear_model_it_is_the_share_of_the_squared_weights(k):
    found = run({"exact": noisy(0), "rough": noisy(1)}, k=k, metric="fidelity:documents=300")
    for column, row in enumerate(found.results):
        shares = []
        for document in found.documents():
            squares = np.array([WEIGHTS[w] for w in document["text"].split()]) ** 2
            shares.append(squares[document["explanations"][column]["picks"]].sum() / squares.sum())
        assert row["metrics"]["fidelity"]["value"] == pytest.approx(np.mean(shares), abs=0.03)
    assert fidelity(found, "random")["value"] == pytest.approx(k / 14, abs=0.03)


def test_each_documents_values_equal_statsmodels_and_scipy():
    document = next(
        run({"rough": noisy(0.5)}, texts(10), metric="fidelity:copies=40:rate=0.25").documents()
    )
    words, sent = np.array(document["text"].split()), document["explanations"][0]
    hidden = _Copies(0, 0.25, 0, 40).hidden(Document(document["text"]), len(words))
    f = (~hidden @ [WEIGHTS[w] for w in words]) * (1 if document["prediction"] == "yes" else -1)
    fit = sm.OLS(f, sm.add_constant(hidden[:, sent["picks"]].astype(float))).fit()
    assert sent["metrics"]["fidelity"] == pytest.approx(fit.rsquared_adj)
    assert sent["metrics"]["lds"] == pytest.approx(stats.spearmanr(f, ~hidden @ sent["scores"])[0])
    assert 0.15 < hidden.mean() < 0.35


def test_copies_are_shared_by_explainers_and_ks_cached_and_never_an_explainers():
    def copies(explainers, **options):
        model = Linear()
        run(explainers, texts(20), model, metric="fidelity:documents=20", **options)
        return [text for text in model.asked if len(text.split()) < 14]

    alone = copies("random", cache=False)
    assert len(alone) == pytest.approx(20 * 32, abs=5)
    assert copies({"a": noisy(1), "b": noisy(2)}, k=[1, 3, 5], cache=False)[: len(alone)] == alone
    assert len(copies("random", k=12, cache=False)) == pytest.approx(20 * 36, abs=5)
    assert copies("random") == alone
    assert copies("random", k=2) == []
    assert len(set(copies("lime:samples=32")) & set(alone)) < 20


@pytest.mark.parametrize(("beyond", "sizes"), [(1e-4, [30]), (-1e-4, [30, 60, 120])])
def test_it_stops_just_when_scipy_puts_the_rival_under_3_points_ahead(beyond, sizes):
    noise = np.random.default_rng(0).normal(0, 0.2, 30)
    test = stats.ttest_1samp(noise, 0, alternative="greater")
    lead = noise - test.confidence_interval(1 - 0.05 / 3).low - 0.03 + beyond
    rows = {"leader": 0.5 + lead, "rival": np.full(30, 0.5), "far": noise / 9, "random": -noise / 9}
    values = {name: dict(enumerate(own)) for name, own in rows.items()}
    rounds, seen = Rounds(range(120), (30, 60, 120)), []
    for documents in rounds:
        seen.append(len(documents))
        rounds.update(values, {"leader", "rival", "far"}, np.arange(120))
    assert (seen, rounds.behind) == (sizes, {"far"})


def test_it_stops_early_and_explains_only_what_it_scores():
    explained = {"exact": 0, "close": 0, "poor": 0}

    def counted(name, size):
        def explainer(words, prediction):
            explained[name] += 1
            return noisy(size)(words, prediction)

        explainer.unwatched = True
        return explainer

    easy = run({"exact": counted("exact", 0), "poor": counted("poor", 3)})
    assert (easy.conclusion["recommended"], fidelity(easy, "exact")["documents"]) == ("exact", 30)
    assert explained == {"exact": 30, "close": 0, "poor": 30}
    assert easy.results[0]["csr"] is easy.results[0]["layperson"] is None
    hard = run({"a": noisy(0.6), "b": mirrored(0.6), "poor": noisy(9)})
    assert [fidelity(hard, name)["documents"] for name in ("a", "b", "poor")] == [120, 120, 30]
    assert "is not significantly worse than" in hard.conclusion["text"]


def mirrored(size):
    """As good as `noisy`, with other noise."""

    def explainer(words, prediction):
        return noisy(size)(words[::-1], prediction)[::-1]

    explainer.unwatched = True
    return explainer


def test_it_is_the_same_beside_csr_in_any_order_and_on_workers():
    class Elsewhere:
        def map(self, work, shards):
            return map(pickle.loads(pickle.dumps(work)), shards)

    alone = fidelity(run("leave-one-out", cache=False), "leave-one-out")
    both = run("leave-one-out", texts(300)[::-1], metric=None, layperson="bow", cache=False)
    shared = run("leave-one-out", model="test_fidelity:Linear", executor=Elsewhere(), cache=False)
    assert fidelity(both, "leave-one-out") == fidelity(shared, "leave-one-out") == alone
    assert {row["explainer"] for row in both.results if row["metrics"]} == {
        "leave-one-out",
        "random",
        "pmi",
    }


def test_documents_that_say_nothing_are_left_out_and_counted():
    flat = [" ".join(text.split()[:6]) for text in reviews(200)]
    moved = [
        any(
            word in text.split()
            for word in ("good", "great", "fine", "lovely", "bad", "awful", "dull", "poor")
        )
        for text in flat
    ]
    found = run(
        "leave-one-out", [*flat, "good", "a bad film"], Keywords(), metric="fidelity:documents=999"
    )
    assert fidelity(found, "leave-one-out") | {"interval": 0} == {
        "value": pytest.approx(1),
        "interval": 0,
        "documents": sum(moved),
        "left_out": 200 - sum(moved),
        "beats_random": True,
    }
    short = play(
        [f"{w} n{i}" for i in range(20) for w in ("good", "bad")], "leave-one-out", metric=None
    )
    assert short.conclusion["recommended"] is None
    assert "fidelity needs documents of over 2 words" in short.conclusion["text"]


class Longer:
    """Ignores k, and sends ten words."""

    depends_on_k = unwatched = True

    def explain(self, batch):
        return [
            Selection(np.argsort([abs(WEIGHTS[w]) for w in words])[-10:]) for words in batch.words
        ]


class Choosy:
    """Answers only where one word dominates."""

    unwatched = True

    def explain(self, batch):
        every = ([WEIGHTS[w] for w in words] for words in batch.words)
        return [each if np.abs(each).max() > 1.2 else None for each in every]


def test_only_what_plays_by_the_rules_is_recommended():
    def blind(words, prediction):
        return [WEIGHTS[w] for w in words]

    found = run(
        {"longer": Longer, "choosy": Choosy, "blind": blind, "fair": noisy(0.5)},
        metric="fidelity:documents=60",
    )
    for name in ("longer", "choosy", "blind"):
        assert fidelity(found, name)["value"] > fidelity(found, "fair")["value"]
    assert found.conclusion["recommended"] == "fair"
    assert "most among those that can be recommended" in found.conclusion["headline"]
    assert "blind fails ignores-model, so it is not recommended" in found.conclusion["text"]
    assert "beats random words on fidelity, but must" in run({"blind": blind}).conclusion["text"]
    none = run({"noise": noisy(999)}).conclusion
    assert none["recommended"] is None
    assert "none is significantly better than random at" in none["headline"]


def test_a_cheat_that_wins_on_csr_is_not_recommended():
    def spelling(words, prediction):
        return [
            (int(w[1:]) < 200) == (prediction == "yes") and 1 / (1 + int(w[1:]) % 200)
            for w in words
        ]

    spelling.unwatched = True
    found = run({"honest": noisy(0.3), "cheat": spelling}, metric=None, layperson="bow")
    assert by_name(found)["cheat"]["csr"] > by_name(found)["honest"]["csr"]
    assert found.conclusion["recommended"] == "honest"
    assert found.conclusion["text"].startswith("Use honest: its 3 words move the model most")
    pair = next(
        c for c in found.metric_comparisons if (c["metric"], c["b"]) == ("fidelity", "cheat")
    )
    assert (pair["a"], pair["interval"][0] > 0.2, pair["p_adjusted"] < 0.001) == (
        "honest",
        True,
        True,
    )


class OnePass:
    def __init__(self, size):
        self.explainer = noisy(size)

    def explain(self, batch):
        return [
            self.explainer(w, "yes") * p.max()
            for w, p in zip(batch.words, batch.probabilities, strict=True)
        ]


def test_a_cheaper_explainer_is_named_only_if_it_is_surely_near():
    for size, expected in ((0.1, "cheap"), (0.6, None)):
        found = run(
            {"leave-one-out": "leave-one-out", "cheap": OnePass(size)},
            metric="fidelity:documents=200",
        )
        assert (found.conclusion["recommended"], found.conclusion["cheaper"]) == (
            "leave-one-out",
            expected,
        )
        assert [row["passes"] for row in found.results[:2]] == [15, 1]
    unwatched = run(
        {"leave-one-out": "leave-one-out", "own": noisy(0.1)}, metric="fidelity:documents=200"
    )
    assert unwatched.conclusion["cheaper"] is unwatched.results[1]["passes"] is None
    assert "at 15 passes of the model per document" in found.conclusion["headline"]


def test_signs_that_are_noise_are_called_out():
    def unsigned(words, prediction):
        return abs(noisy(0)(words, prediction))

    def scrambled(words, prediction):
        return unsigned(words, prediction) * (-1) ** np.arange(len(words))

    found = run({"exact": noisy(0), "unsigned": unsigned, "scrambled": scrambled})
    rows = by_name(found)
    assert rows["exact"]["metrics"]["lds"]["value"] == pytest.approx(1)
    assert "lds" not in rows["unsigned"]["metrics"]
    assert "The signs of scrambled (LDS" in found.conclusion["text"]


def test_explainers_that_learn_or_pick_their_own_k_get_it_too():
    found = run("input-reduction,pmi", reviews(100), additive())
    assert found.results[0]["k"] is None
    assert fidelity(found, "input-reduction")["value"] > 0.4
    assert fidelity(found, "pmi")["value"] > 0.9


def test_the_other_metrics_by_hand():
    documents = [Document(t, highlights=((0, len(t.split()[0])),)) for t in reviews(40)]
    found = run(
        oracle,
        documents,
        Keywords(),
        k=1,
        metric="comprehensiveness,sufficiency,flips,plausibility",
    )
    metrics = found.results[0]["metrics"]
    # Without its one deciding word, a text has the log-odds 0.1, and so is positive.
    falls = [expit(2.1) - expit(0.1), expit(1.9) - expit(-0.1)]
    assert metrics["comprehensiveness"]["value"] == pytest.approx(np.mean(falls))
    assert metrics["sufficiency"]["value"] == pytest.approx(0, abs=1e-9)
    assert (metrics["flips"]["value"], metrics["flips"]["documents"]) == (0.5, 40)
    first = np.mean([oracle(each.text.split(), None)[0] > 0 for each in documents])
    assert metrics["plausibility"]["value"] == pytest.approx(first)
    curve = metrics["flips"]["curve"]
    assert [(point["share"], point["value"]) for point in curve] == [
        (s, 0.5) for s in (0.01, 0.05, 0.1, 0.2, 0.5)
    ]
    assert {pair["metric"] for pair in found.metric_comparisons} == metrics.keys()
    assert found.conclusion["recommended"] is None


def test_the_example_is_what_the_model_gives():
    found = run(
        "leave-one-out", reviews(60), Keywords(), k=1, metric=None, layperson="bow"
    ).to_dict()["example"]
    ((start, end),) = found["words"]
    sign = 1 if found["answer"] == "positive" else -1
    assert found["message"] == [found["text"][start:end]]
    assert found["guess"] == found["answer"]
    assert found["probability"] == pytest.approx(expit(2 + sign * 0.1))
    assert found["probability_without"] == pytest.approx(expit(sign * 0.1))
    assert found["probability_random"] == pytest.approx(found["probability"])


def test_a_task_without_answers_gets_fidelity_alone():
    class Regressor(Counting):
        has_answers = False

        def decisions(self, documents):
            return [[xgame.Decision()] for _ in documents]

    found = xgame.evaluate(Regressor(), reviews(40), "leave-one-out", k=3)
    assert (found.conclusion["recommended"], found.results[0]["csr"]) == ("leave-one-out", None)
    with pytest.raises(UsageError, match="needs decisions with probabilities"):
        xgame.evaluate(Regressor(), reviews(40), "leave-one-out", metric="sufficiency")
    assert any("There is no CSR" in text for text in found.to_dict()["notices"])


def test_the_command_says_first_what_to_use_and_what_it_will_ask(cli, caplog):
    Path("d.txt").write_text("\n".join(texts(200)))
    command = [
        "evaluate",
        "--classifier",
        "test_fidelity:Linear",
        "--data",
        "d.txt",
        "--layperson",
        "bow",
    ]
    result = cli(*command, "--out", "run")
    assert result.stdout.startswith("Use leave-one-out: its 5 words")
    assert "about 960 to 3,840 more texts" in caplog.text
    assert max(len(line) for line in result.stdout.splitlines() if "─" in line) <= 80
    found = json.loads(
        cli(*command[:-2], "--metric", "fidelity", "--out", "alone", "--json").stdout
    )
    assert found["conclusion"]["recommended"] == "leave-one-out"
    assert xgame.load("alone").results == found["results"]
    assert (
        "--fail-under" in cli(*command, "--metric", "fidelity", "--fail-under", 0.5, code=2).stderr
    )


@pytest.mark.parametrize(
    ("metric", "cause"),
    [
        ("fidelty", "Did you mean 'fidelity'"),
        ("fidelity:rate=1", "between 0 and 1"),
        ("fidelity:copies=10001", "copies must be at most 10,000,"),
        ("fidelity,fidelity", "named twice|one metric"),
        ({"a": "fidelity", "b": "fidelity:rate=0.25"}, "one metric"),
        ("plausibility", "needs human highlights"),
    ],
)
def test_a_bad_metric_is_refused(metric, cause):
    with pytest.raises(UsageError, match=cause):
        play(metric=metric)


@parametrize_with_checks(metrics=["fidelity", "flips", "plausibility"])
def test_the_contract(check):
    check.run()


def test_an_exact_tie_goes_to_the_fewer_passes():
    found = run("leave-one-out,topk-grad", reviews(60), additive())
    assert found.conclusion["recommended"] == "topk-grad"
    assert fidelity(found, "topk-grad")["interval"] == pytest.approx([1, 1])
    assert found.metric_comparisons[0]["p"] > 0.5


def test_a_model_that_fails_on_an_empty_text_keeps_its_csr():
    class Mean(Keywords):
        def predict(self, documents):
            assert all(each.text.strip() for each in documents)
            return super().predict(documents)

    found = play(reviews(60, length=3), "leave-one-out", Mean(), metric=None)
    assert (found.results[0]["csr"], found.conclusion["recommended"]) == (1, None)
    assert any("There is no fidelity" in text for text in found.to_dict()["notices"])
    with pytest.raises(xgame.XgameError, match="AssertionError"):
        play(reviews(60, length=3), "leave-one-out", Mean(), metric="csr,fidelity")


def test_the_metrics_are_part_of_what_a_folder_holds():
    play(out="run", metric="fidelity,csr")
    play(out="run", metric=None)
    with pytest.raises(xgame.XgameError, match="differs in: metrics"):
        play(out="run", metric="csr")


def test_another_seed_gives_other_copies_and_learning_costs_no_passes():
    class Learner(OnePass):
        def fit(self, batch):
            batch.log_odds_without([np.eye(len(words)) for words in batch.words])
            return Learner(0.3)

    one, other = (
        run({"l": Learner(0.3)}, texts(40), metric=m) for m in ("fidelity", "fidelity:seed=7")
    )
    assert fidelity(one, "l")["value"] != fidelity(other, "l")["value"]
    assert one.results[0]["passes"] == pytest.approx(1)


def test_an_interval_ends_at_the_largest_possible_fidelity():
    """Two words account for all of the response, except in the one text with a third."""
    data = [*reviews(11), "the good film was great and fine in the end"]
    own = fidelity(run(oracle, data, Keywords(), k=2), "oracle")
    assert own["interval"][0] < own["value"] < own["interval"][1] == 1
