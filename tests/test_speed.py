"""Cheaper passes stay exact, and fewer passes stay close. No test here reads a real clock."""

import itertools
from contextlib import nullcontext

import numpy as np
import pytest
import torch
import transformers

import tiny
import xgame
from toys import Keywords, additive, by_name, figures, play, reviews, scores
from xgame import ClassifierOptions, Document, UsageError
from xgame._base import forecast
from xgame._engine import engine
from xgame._explain.forecast import pilot_first
from xgame._model.loading import load_model
from xgame._run import budget
from xgame_laypeople import BagOfWords
from xgame_torch import _backend

TEXTS = ["a good film of the town", "the bad plot", "a very long story with the awful end"]


def test_a_text_that_ends_in_the_padding_token_is_read_as_the_model_reads_it():
    model, words = tiny.build("gpt2", pad_token_id=2)
    expected = model(**words("a good film</s>", return_tensors="pt")).logits.softmax(1)
    found = xgame.predict((model, words), [Document("a good film</s>")])
    np.testing.assert_allclose(found, expected.detach(), atol=1e-6)


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_a_shared_prompt_is_read_once(family, monkeypatch):
    monkeypatch.setattr("xgame_hf._llm.NEGLIGIBLE", 0)  # A random model gives no label.
    model, words = tiny.build(family, transformers.AutoModelForCausalLM)
    options = {"labels": ["good film", "bad plot"], "prompt": "the story of the town is {text}"}
    classifier, read = xgame.load_classifier((model, words), **options), []
    tokens = classifier.tokenize([Document(text) for text in TEXTS])
    alone = torch.cat([classifier.forward([each]) for each in tokens])
    model.get_input_embeddings().register_forward_pre_hook(lambda _, ids: read.append(ids[0].shape))
    assert torch.allclose(classifier.forward(tokens), alone, atol=1e-4)
    assert read[0][0] == 1
    assert read[0][1] >= 6
    assert read[1][1] < len(tokens[2].ids)


def test_batches_hold_little_padding(bert_folder):
    model = load_model(bert_folder, ClassifierOptions())
    inputs = model.prepare([Document("good " * (10 + n)) for n in range(64)])
    padded = sum(len(batch) * inputs[batch[0]].length for batch in model.plan(inputs))
    assert padded < 1.1 * sum(each.length for each in inputs)


def test_adaptive_integration_converges_with_few_steps(bert_folder):
    names = ["integrated-gradients:steps=200", "integrated-gradients:tolerance=0.01"]
    exact, found = xgame.explain(bert_folder, TEXTS[0], names)
    np.testing.assert_allclose(scores(found), scores(exact), atol=0.05 * abs(scores(exact)).max())
    steps = by_name(play(reviews(20), {"integrated-gradients": names[1]}, bert_folder))
    assert 7 < steps["integrated-gradients"]["measures"]["steps"]["mean"] < 40
    linear = play(reviews(20), "integrated-gradients", additive()).results[0]["measures"]
    assert linear["steps"]["max"] == 7
    assert linear["convergence_error"]["max"] < 1e-5


def test_documents_that_share_a_baseline_report_the_error_that_each_has_alone(bert_folder):
    documents = [Document(text, ["a", "the"][n % 3 > 0]) for n, text in enumerate(reviews(12))]

    def errors(size):
        run = play(documents, "integrated-gradients:steps=2", bert_folder, batch_size=size)
        return run.results[0]["measures"]["convergence_error"]

    assert errors(64) == pytest.approx(errors(1), abs=1e-4)


def test_screening_tests_only_the_words_that_the_gradient_ranks_highest(bert_folder):
    names = "topk-grad,leave-one-out,leave-one-out:screen=3"
    gradient, exact, screened = map(scores, xgame.explain(bert_folder, TEXTS[2], names))
    kept = abs(gradient) >= np.sort(abs(gradient))[-3]
    np.testing.assert_allclose(screened, exact * kept, atol=1e-5)
    assert play(reviews(20), "leave-one-out:screen=3", bert_folder).results[0]["model_rows"] <= 80
    with pytest.raises(UsageError, match="needs gradients"):
        play(None, "leave-one-out:screen=3")


def test_a_lower_precision_keeps_predictions_and_reports_agreement(bert_folder):
    classifier, names = xgame.load_classifier(bert_folder), "topk-grad,topk-attention,leave-one-out"
    exact, low = (play(reviews(40), names, classifier, precision=p) for p in ("fp32", "bf16"))
    moved = 0
    for a, b in zip(exact.documents(), low.documents(), strict=True):
        assert a["prediction"] == b["prediction"]
        p, q = (each["probabilities"]["positive"] for each in (a, b))
        assert abs(p - q) < (1e-5 if abs(p - 0.5) < 0.08 else 0.05)
        moved += abs(p - q) > 1e-5
    assert moved
    found = low.to_dict()["precision"]
    assert (found["used"], found["documents"], found["predictions_agree"]) == ("bf16", 20, 1)
    assert all(0.7 < share <= 1 for share in found["top_words_agree"].values())
    assert {weight.dtype for weight in classifier.model.parameters()} == {torch.float32}
    with pytest.raises(UsageError, match="black box"):
        play(precision="bf16")
    assert play(precision="auto").to_dict()["precision"]["used"] == "fp32"


def test_rounded_weights_are_those_of_plain_autocast_and_serve_one_run(bert_folder, monkeypatch):
    classifier, texts = xgame.load_classifier(bert_folder), reviews(4)

    def explained():
        found = xgame.explain(classifier, texts, "leave-one-out", precision="bf16")
        return [each.to_dict() for each in found]

    before = explained()
    for weight in classifier.model.parameters():
        weight.data.mul_(1.5)
    after = explained()
    monkeypatch.setattr("xgame_torch._backend.CachedAutocast", nullcontext)
    assert before != after == explained()


@pytest.fixture
def clock(monkeypatch):
    """A clock that only the test moves."""
    now = [0.0]
    for module in (budget, engine, forecast, _backend):
        monkeypatch.setattr(module, "perf_counter", lambda: now[0])
    return now


def timed(bert_folder, clock, bf16):
    def tick(*_):
        clock[0] += bf16 if torch.is_autocast_enabled("cpu") else 4.0

    classifier = xgame.load_classifier(bert_folder)
    classifier.model.register_forward_pre_hook(tick)
    return classifier


@pytest.mark.parametrize(("seconds", "chosen"), [(1.0, "bf16"), (36.0, "fp32")])
def test_auto_measures_and_keeps_its_choice(seconds, chosen, bert_folder, clock):
    for each in (seconds, 37 - seconds):
        run = play(reviews(20), "topk-grad", timed(bert_folder, clock, each), precision="auto")
        assert run.to_dict()["precision"]["used"] == chosen


def test_a_long_run_is_forecast_and_told_of_faster_hardware(bert_folder, clock, caplog):
    play(reviews(40), "topk-grad", timed(bert_folder, clock, 1.0), batch_size=2)
    assert caplog.text.count("Explaining 40 documents will take about 7") == 1
    assert "--precision auto would be about 4.0 times as fast" in caplog.text


def test_slow_laypeople_are_forecast(clock, caplog):
    class Slow(BagOfWords):
        def fit(self, messages, predictions):
            clock[0] += 10 * (1 + len(messages[0].words))
            return super().fit(messages, predictions)

    play(reviews(40), layperson=Slow())
    assert caplog.text.count("Training laypeople will take about 1") == 1
    assert caplog.text.count("Training a layperson for the checks will take about 90 seconds") == 1


def test_shards_are_each_done_once_and_a_typical_one_first():
    lengths = list(range(100, 0, -1))
    order = pilot_first([[i] for i in range(100)], lengths)
    assert sorted(itertools.chain(*order)) == list(range(100))
    assert lengths[order[0][0]] == 67


class Slow(Keywords):
    name = "slow"

    def __init__(self, clock):
        super().__init__()
        self.clock = clock

    def predict(self, documents):
        self.clock[0] += 0.02 * len(documents)
        return super().predict(documents)


def test_a_budget_is_met_by_a_sample_that_limit_repeats(clock):
    seconds = 60
    options = {"budget": budget.Budget(seconds, 0.0), "out": "run"}
    run = play(reviews(700), "leave-one-out", Slow(clock), **options)
    assert 0.8 * seconds < clock[0] < 1.2 * seconds
    size = run.to_dict()["data"]["documents"]
    assert f"--limit {size} " in run.to_dict()["notices"][-1]
    assert figures(run) == figures(play(reviews(700), "leave-one-out", limit=size))
    assert figures(run) == figures(play(reviews(700), "leave-one-out", Slow(clock), **options))


def test_a_generous_budget_uses_everything_and_a_bad_one_is_refused():
    assert play(budget="1h", cache=False).to_dict()["data"]["documents"] == 100
    for bad in ("soon", "0", "-5m"):
        with pytest.raises(UsageError, match="--budget"):
            play(budget=bad)


def test_a_budget_knows_that_fidelity_stops_growing(clock):
    def size(**options):
        clock[0] = 0.0
        options |= {"budget": budget.Budget(200, 0.0), "cache": False}
        found = play(reviews(700), "leave-one-out", Slow(clock), **options)
        assert clock[0] < 1.2 * 200
        return found.to_dict()["data"]["documents"]

    # The 30 documents that settle the choice take a tenth of the time.
    assert size(metric=None) > 0.7 * size(metric="csr")
