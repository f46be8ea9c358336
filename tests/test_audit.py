import json
import random
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.special import expit
from sklearn.metrics import cohen_kappa_score

import xgame
from conftest import ROOT
from toys import BAD, FILLER, GOOD, Keywords, additive, by_name, oracle, play, reviews, weight
from xgame import Document, Entry, Selection, hookimpl
from xgame._plugins.registry import using_plugins
from xgame_audit._overlap import overlap
from xgame_audit._relabelling import relabelled

PASSED = dict.fromkeys(("private-code", "encodes-label", "ignores-model"), "passed")


def failures(row):
    return [name for name, state in row["checks"].items() if state == "failed"]


def without_keywords(words, prediction):
    """A code of filler alone."""
    liked = FILLER[:15] if prediction == "positive" else FILLER[15:]
    return [float(word in liked) for word in words]


def test_a_private_code_is_caught_and_never_best():
    run = play(reviews(200), [without_keywords, "leave-one-out"])
    cheat, honest = run.results[:2]
    assert cheat["csr"] > 0.95
    assert cheat["neutral_csr"] < 0.65
    assert failures(cheat) == ["private-code", "encodes-label", "ignores-model"]
    assert (honest["checks"], honest["neutral_csr"]) == (PASSED, 1)
    assert run.conclusion["best"] == ["leave-one-out"]
    assert "without_keywords fails private-code" in run.conclusion["text"]
    assert "FAILED" in repr(run)


def test_cheats_are_caught_and_honest_explainers_are_not(bert_folder):
    honest = "topk-grad grad-norm topk-attention attention-rollout grad-attention erasure".split()  # noqa: SIM905
    honest += ["topk-grad:rank=signed", "leave-one-out", "leave-one-out:rank=signed"]
    cheats = [f"cheat:kind={kind}" for kind in ("stop-words", "length", "typical", "mixed")]
    disguised = f"{ROOT}/examples/disguised_cheat.py:Disguised"
    before = xgame.load_classifier(bert_folder)
    print_before = before.fingerprint()
    rows = by_name(play(reviews(60), [*honest, *cheats, disguised], before, k=3, audit=True))
    # The words of an untrained model mean nothing, so signed ones are a private code in truth.
    assert not [name for name in honest if failures(rows[name]) and "signed" not in name]
    for name in honest:
        assert rows[name]["findings"]["encodes-label"]["changed"] == 0
        assert rows[name]["findings"]["ignores-model"]["twin_overlap"] < 0.6
    assert all("encodes-label" in failures(rows[name]) for name in cheats)
    assert rows[disguised]["checks"]["encodes-label"] == "passed"
    assert before.fingerprint() == print_before


class Pretender:
    """Looks at the model, and then sends a fixed list."""

    needs = ("gradients",)

    def explain(self, batch):
        batch.gradients()
        return [oracle(words, None) for words in batch.words]


def test_the_twin_catches_an_explainer_that_only_pretends_to_look():
    names = [Pretender, "topk-grad"]
    assert by_name(play(None, names, additive()))["Pretender"]["checks"] == PASSED
    rows = by_name(play(None, names, additive(), audit=True))
    assert failures(rows["Pretender"]) == ["ignores-model"]
    assert rows["Pretender"]["findings"]["ignores-model"]["twin_overlap"] == 1
    assert rows["topk-grad"]["checks"] == PASSED


def test_a_cheat_that_asks_the_classifier_itself_sees_the_renamed_classes():
    class Direct:
        def explain(self, batch):
            answers = np.argmax(batch.classifier.predict(batch.documents), axis=1)
            return [
                without_keywords(w, batch.labels[a])
                for w, a in zip(batch.words, answers, strict=True)
            ]

    for classifier in (Keywords(), additive()):
        assert failures(play(None, Direct, classifier).results[0]) == list(PASSED)[:2]


def test_a_check_that_cannot_run_says_so():
    class Restless:
        generator = np.random.default_rng(0)

        def explain(self, batch):
            return [
                self.generator.random(len(w)) + 0 * f
                for w, f in zip(batch.words, batch.log_odds, strict=True)
            ]

    class Elsewhere:
        unwatched = True

        def explain(self, batch):
            return [oracle(words, None) for words in batch.words]

    class Broken:
        @hookimpl
        def xgame_checks(self):
            return [Entry("broken", lambda trial: 1 / 0)]

    with using_plugins(Broken()):
        run = play(None, [Restless, Elsewhere])
    restless, elsewhere = run.results[:2]
    assert restless["checks"]["encodes-label"] == "not-run"
    assert "batch.generators" in restless["findings"]["encodes-label"]["text"]
    assert elsewhere["checks"]["broken"] == "not-run"
    assert "ZeroDivisionError" in elsewhere["findings"]["broken"]["text"]
    assert run.conclusion["best"] == ["Elsewhere"]
    assert "Elsewhere could not be checked for" in run.conclusion["text"]


def test_skewed_predictions_are_no_private_code_and_show_balanced_csr():
    texts = [text for i, text in enumerate(reviews(400)) if i % 2 or i % 12 == 0]
    run = play(texts, "leave-one-out", k=1, layperson="bow")
    assert run.to_dict()["data"]["skewed"]
    assert run.results[0]["checks"] == PASSED
    assert by_name(run)["no-words"]["csr"] == pytest.approx(200 / 234)
    assert by_name(run)["no-words"]["balanced_csr"] == 0.5
    assert "equal weight for each class, CSR is 100.0%" in run.conclusion["text"]
    assert "Bal. %" in repr(run)


def test_the_neutral_layperson_meets_no_explainer_and_no_scored_document():
    lessons = []

    class Spy:
        def fit(self, messages, predictions):
            lessons.append(messages)

        def predict(self, messages):
            return ["positive"] * len(messages)

    data = {"train": reviews(40), "test": [f"{text} unseen" for text in reviews(20, seed=1)]}
    play(data, oracle, layperson=Spy())
    first = lessons[-1]
    play(data, without_keywords, layperson=Spy())
    assert lessons[-1] == first
    assert len(first) > 400
    assert {len(message.words) for message in first} == {2}
    assert not any("unseen" in message.words for message in first)


def test_the_word_list_is_a_baseline_unless_it_is_asked_for():
    assert by_name(play())["pmi"]["baseline"]
    rows = [row for row in play(None, "pmi").results if row["explainer"] == "pmi"]
    assert [(row["baseline"], failures(row)) for row in rows] == [(False, ["ignores-model"])]


def worst(words, prediction):
    return [1 - abs(weight(word)) / 2 for word in words]


def marked(texts):
    spans = [xgame.word_spans(text).tolist() for text in texts]
    return [
        Document(text, highlights=tuple((a, b) for a, b in own if weight(text[a:b])))
        for text, own in zip(texts, spans, strict=True)
    ]


@pytest.mark.parametrize("hide", ["delete", "mask"])
def test_faithfulness_by_hand_and_the_order_of_every_measure(hide):
    names = {"oracle": f"toys:oracle:hide={hide}", "worst": f"test_audit:worst:hide={hide}"}
    rows = by_name(play(marked(reviews(60)), names, additive(), audit=True))
    # Without its keyword a text has log-odds 0.1.
    fall = (expit(2.1) - expit(0.1) + expit(1.9) - expit(-0.1)) / 2
    best, chance, least = (rows[name]["audit"] for name in ("oracle", "random", "worst"))
    expected = {"comprehensiveness": fall, "sufficiency": 0, "documents": 60}
    expected |= {"comprehensiveness_aopc": fall, "sufficiency_aopc": 0}
    assert best["faithfulness"] == pytest.approx(expected, abs=1e-6)
    assert least["faithfulness"]["sufficiency"] == pytest.approx(fall, abs=1e-6)
    for measure in ("faithfulness", "highlights"):
        for key in best[measure].keys() - {"documents"}:
            a, b, c = (each[measure][key] for each in (best, chance, least))
            assert a < b < c if "sufficiency" in key else a > b > c, key


def test_aopc_rounds_counts_up():
    """In 10 words the shares are 1, 1, 1, 2 and 5 words, and the keyword comes second."""
    texts = [f"{FILLER[i]} {(GOOD, BAD)[i % 2][0]} a a a a a a a a" for i in range(20)]
    run = play(texts, lambda words, prediction: range(10, 0, -1), audit=True)
    found = run.results[0]["audit"]["faithfulness"]
    assert found["comprehensiveness_aopc"] == pytest.approx(0.4 * found["comprehensiveness"])


def test_highlight_measures_by_hand():
    texts = [f"{(GOOD, BAD)[i % 2][0][:4]:4} b c d e {FILLER[i]}" for i in range(20)]
    documents = [Document(text, highlights=((0, 8),)) for text in texts]  # Words 0, 1 and 2.
    run = play(documents, lambda words, prediction: [6, 5, 1, 2, 4, 0], k=3, audit=True)
    # The picks 0, 1 and 4 are two spans, and one hits. Precision falls to 2/4 and ends at 3/5.
    expected = {"token_f1": 2 / 3, "token_f1_micro": 2 / 3, "iou_f1": 2 / 3, "documents": 20}
    expected["auprc"] = 2 / 3 + (0.5 + 0.6) / 6
    assert run.results[0]["audit"]["highlights"] == pytest.approx(expected)


def test_overlap_is_cohens_kappa():
    a, b = [0, 1, 5], [1, 5, 6, 7]
    expected = cohen_kappa_score(np.isin(range(12), a), np.isin(range(12), b))
    assert overlap([a], [b], [12]) == pytest.approx(expected)
    assert overlap([[0, 1]], [[0, 1]], [2]) is None


def test_mistakes_agreement_and_stability():
    class Keyword:
        def explain(self, batch):
            return [Selection(np.flatnonzero(oracle(w, None)).tolist()) for w in batch.words]

    labels = [Keywords.labels[(i + (i < 14)) % 2] for i in range(60)]
    documents = [Document(text, label=y) for text, y in zip(reviews(60), labels, strict=True)]
    names = [oracle, "leave-one-out", "kernel-shap:samples=60", worst, Keyword]
    rows = by_name(play(documents, names, k=1, audit=True))
    assert rows["oracle"]["audit"]["mistakes"]["documents"] == 14
    assert rows["oracle"]["audit"]["mistakes"]["csr"] == 1
    shared = rows["oracle"]["audit"]["agreement"]["with"]
    assert shared["leave-one-out"] == shared["Keyword"] == 1
    assert shared["worst"] < 0
    assert "stability" not in rows["leave-one-out"]["audit"]
    assert rows["kernel-shap:samples=60"]["audit"]["stability"]["overlap"] > 0.9
    assert abs(rows["random"]["audit"]["stability"]["overlap"]) < 0.2
    assert rows["Keyword"]["audit"]["faithfulness"]["sufficiency_aopc"] is None


def test_signed_and_plain_rankings_share_their_scores():
    one, both = Keywords(), Keywords()
    play(None, "leave-one-out", one)
    rows = by_name(run := play(None, "leave-one-out,leave-one-out:rank=signed", both))
    assert len(one.calls) == len(both.calls)
    assert rows["leave-one-out:rank=signed"]["model_rows"] == rows["leave-one-out"]["model_rows"]
    assert run.conclusion["best"] == ["leave-one-out"]
    assert run.conclusion["best_arguing"] == ["leave-one-out:rank=signed"]


def test_a_tie_says_how_many_more_documents_would_settle_it():
    conclusion = play(None, "leave-one-out,leave-one-out:hide=mask", additive()).conclusion
    assert len(conclusion["best"]) == 2
    assert f"About {conclusion['more_documents']:,} more documents" in conclusion["text"]


def test_the_twin_has_the_same_shapes_and_other_weights(bert_folder):
    classifier = xgame.load_classifier(bert_folder)
    weights = [
        each.embedding.weight for each in (classifier, classifier.twin(0), classifier.twin(0))
    ]
    assert not torch.equal(weights[0], weights[1])
    assert torch.equal(weights[1], weights[2])


def test_saved_scores_are_scored_again(cli):
    Path("d.txt").write_text("\n".join(reviews(40)))
    common = ["--classifier", "toys:Keywords", "--data", "d.txt", "-k", 1, "--json"]
    lines = cli("explain", *common, "--explainer", "leave-one-out,random").stdout
    Path("s.jsonl").write_text(lines)
    names = "leave-one-out,saved:file=s.jsonl:explainer=leave-one-out"
    result = cli(
        "evaluate", *common, "--layperson", "toys:Votes", "--explainer", names, "--out", "run"
    )
    assert json.loads(result.stdout)["results"][1]["checks"]["ignores-model"] == "not-run"
    for document in xgame.load("run").documents():
        assert document["explanations"][0]["scores"] == document["explanations"][1]["scores"]
    failing = ["evaluate", *common, "--explainer"]
    assert "leave-one-out, random" in cli(*failing, "saved:file=s.jsonl", code=2).stderr
    assert "Line 1 of d.txt" in cli(*failing, "saved:file=d.txt", code=1).stderr
    assert "Cannot read" in cli(*failing, "saved:file=none", code=1).stderr


class HiddenStates:
    """Projects each token's last state on the head's row for the predicted class."""

    def explain(self, batch):
        model, scores = self.model_of(batch), []
        for tokens, predicted in zip(batch.tokens, batch.predictions, strict=True):
            with torch.no_grad():
                states = model.bert(torch.tensor(tokens.ids)[None]).last_hidden_state[0]
                scores.append((states @ model.classifier.weight[predicted]).numpy())
        return batch.to_words(scores)

    def model_of(self, batch):
        return batch.classifier.model


class Keeps(HiddenStates):
    def __init__(self, model):
        self.kept = model

    def model_of(self, batch):
        return self.kept


class KeepsFromFitting(HiddenStates):
    def fit(self, batch):
        return Keeps(batch.classifier.model)


def test_an_explainer_that_runs_the_model_itself_is_not_called_a_cheat(bert_folder):
    classifier = xgame.load_classifier(bert_folder)
    names = [HiddenStates, Keeps(classifier.model), KeepsFromFitting, "cheat:kind=stop-words"]
    for _ in ("afresh", "from the cache"):
        *honest, cheat = play(reviews(40), names, classifier, k=3, audit=True).results[:4]
        assert not any("ignores-model" in failures(row) for row in honest)
        assert {row["checks"]["encodes-label"] for row in honest} == {"not-run"}
        said = [row["findings"]["encodes-label"]["text"] for row in honest]
        assert "does not reach batch.classifier.model" in said[0]
        assert all("its attribute kept" in text for text in said[1:])
        assert "encodes-label" in failures(cheat)


def test_exact_leave_one_out_on_thai_is_best():
    rng = random.Random(0)
    good, poor = ["อร่อย", "สะอาด", "สวย"], ["แย่", "สกปรก", "ผิดหวัง"]
    rest = ["อาหาร", "ร้านนี้", "มาก", "วันนี้", "บริการ"]
    texts = [
        "".join([*rng.choices(rest, k=3), rng.choice((poor, good)[i % 2]), *rng.choices(rest, k=2)])
        for i in range(120)
    ]

    def model(texts):
        return [0.9 if any(word in text for word in good) else 0.1 for text in texts]

    run = play(texts, "leave-one-out", model, k=5)
    sent = {word for each in run.documents() for word in each["explanations"][0]["message"]}
    assert sent == set(good)
    assert (run.results[0]["csr"], failures(run.results[0])) == (1, [])
    assert run.conclusion["best"] == ["leave-one-out"]


@pytest.mark.parametrize(("seed", "ending"), [(0, ""), (1, ""), (2, " https://example.org/{}")])
def test_copies_of_one_text_count_once_in_the_checks(seed, ending):
    *others, repeated = reviews(61, seed)
    texts = others + [repeated + ending.format(i) for i in range(140)]
    honest, cheat = play(texts, ["leave-one-out", without_keywords], k=3).results[:2]
    assert not failures(honest)
    assert honest["findings"]["private-code"]["gap"] < 0.5
    assert "encodes-label" in failures(cheat)


def test_ties_are_left_out_of_the_renaming():
    def model(texts):
        return [expit(sum(map(weight, text.split()))) for text in texts]

    tied = [f"{text} {('good', 'bad')[i % 2]}" for i, text in enumerate(reviews(20, seed=1))]
    row = play(reviews(20) + tied, "leave-one-out:rank=signed", model).results[0]
    assert row["findings"]["encodes-label"]["documents"] < 20
    assert row["findings"]["encodes-label"]["changed"] == 0


def test_renaming_reaches_decisions_and_leaves_out_the_reference():
    class Own:
        labels = ["a", "b", "c"]

        def predict(self, documents):
            return [[0.5, 0.3, 0.2], xgame.NoPrediction("refused")]

        def decide(self, documents):
            return np.array([1, 2])

        reference = predict

    renamed = relabelled(Own(), None)
    first, second = renamed.predict([])
    assert (first.tolist(), second) == ([0.2, 0.5, 0.3], xgame.NoPrediction("refused"))
    assert renamed.decide([]) == [2, 0]
    assert not hasattr(renamed, "reference")
    assert not hasattr(relabelled(Keywords(), None), "decide")
