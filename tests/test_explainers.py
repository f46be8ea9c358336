"""Each explainer against a closed form or an independent implementation."""

import itertools
import json
import math
from pathlib import Path

import numpy as np
import pytest
import torch
from captum import attr
from sklearn.linear_model import Ridge

import tiny
import xgame
from test_tasks_and_metrics import ASPECTS
from toys import (
    BAD,
    GOOD,
    Keywords,
    additive,
    by_name,
    play,
    reviews,
    scores,
    weight,
)
from xgame import Document, UsageError

TEXT = "a good film with a dull awful end"
EXACT = -np.array([weight(word) for word in TEXT.split()])  # The prediction is "negative".


def explained(classifier, explainer, text=TEXT, **options):
    return scores(xgame.explain(classifier, text, explainer, **options)[0])


@pytest.mark.parametrize(
    "explainer",
    [
        "topk-grad",
        "integrated-gradients",
        "integrated-gradients:baseline=zero:steps=2",
        "leave-one-out",
        "leave-one-out:hide=mask",
        "kernel-shap",
        "captum:method=InputXGradient",
        "captum:method=IntegratedGradients",
        "captum:method=GradientShap",
        "captum:method=NoiseTunnel",
        "captum:method=FeatureAblation",
        "captum:method=Occlusion:window=1",
        "captum:method=ShapleyValueSampling",
        "captum:method=KernelShap",
    ],
)
def test_on_an_additive_model_a_score_is_the_words_weight(explainer):
    np.testing.assert_allclose(explained(additive(), explainer), EXACT, atol=2e-3)


def test_occlusion_averages_the_windows_over_a_word():
    falls = np.convolve(EXACT, np.ones(3), "valid")
    expected = np.convolve(falls, np.ones(3)) / np.convolve(np.ones(6), np.ones(3))
    np.testing.assert_allclose(
        explained(Keywords(), "captum:method=occlusion"), expected, atol=1e-5
    )


def interacting(texts):
    """Not additive: "not" turns "good" round."""
    sets = [set(text.split()) for text in texts]
    z = [0.3 + ("good" in s) * (2 - 5 * ("not" in s)) + 0.5 * ("very" in s) for s in sets]
    return 1 / (1 + np.exp(-np.array(z)))


def value(words):
    return -np.log(1 / (1 - interacting([" ".join(words)])[0]) - 1)


@pytest.mark.parametrize(
    "explainer", ["kernel-shap:samples=4000", "captum:method=ShapleyValueSampling:samples=1500"]
)
def test_shapley_values_equal_the_definition(explainer):
    words = ["not", "very", "good", "film"]
    exact = np.zeros(4)
    for order in itertools.permutations(range(4)):
        for n, i in enumerate(order):
            before = [words[j] for j in order[:n]]
            exact[i] += (value([*before, words[i]]) - value(before)) / 24
    np.testing.assert_allclose(explained(interacting, explainer, " ".join(words)), exact, atol=0.15)


@pytest.mark.parametrize("explainer", ["lime", "captum:method=Lime"])
def test_lime_nears_the_weighted_regression_on_all_subsets(explainer):
    words = np.array(["not", "very", "good", "film"])
    kept = np.array(list(itertools.product([False, True], repeat=4)))
    closeness = np.exp(-((1 - np.sqrt(kept.mean(axis=1))) ** 2) / 2)
    fit = Ridge(alpha=1e-9).fit(kept, [value(words[row]) for row in kept], closeness)
    found = explained(interacting, f"{explainer}:samples=3000", " ".join(words))
    np.testing.assert_allclose(found, fit.coef_, atol=0.15)


@pytest.fixture(scope="module")
def bert():
    return tiny.build("bert", attn_implementation="eager")


def odds(model, ids, **more):
    """The log-odds of the class that the model predicts for TEXT."""
    logits = model(ids, **more).logits
    return logits[:, 1] - logits[:, 0]


def prepared(bert):
    model, words = bert
    ids = words(TEXT, return_tensors="pt")["input_ids"]
    return model, ids, float(odds(model, ids).detach().sign())


@pytest.mark.parametrize(("baseline", "filler"), [("pad", 0), ("mask", 4)])
def test_integrated_gradients_equal_captum_alone_in_a_small_batch(bert, baseline, filler):
    model, ids, sign = prepared(bert)
    start = ids.clone()
    start[0, 1:-1] = filler
    method = attr.LayerIntegratedGradients(
        lambda ids: sign * odds(model, ids), model.get_input_embeddings()
    )
    expected = method.attribute(ids, start, n_steps=50).sum(2)[0, 1:-1]
    texts = [TEXT, "good", TEXT + " and a very long night"]
    found = explained(
        bert, f"integrated-gradients:steps=50:baseline={baseline}", texts, batch_size=7
    )
    np.testing.assert_allclose(found, expected.detach(), atol=1e-4)


def test_integrated_gradients_report_their_error(bert_folder):
    names = [f"integrated-gradients:steps={steps}" for steps in (1, 60)]
    run = play(reviews(12), names, bert_folder)
    few, many = (by_name(run)[name]["measures"]["convergence_error"] for name in names)
    assert many["max"] < 0.01 < few["mean"]
    assert "convergence error" in repr(run)


def test_saliency_and_masking_equal_captums(bert):
    model, ids, sign = prepared(bert)
    embeddings = model.get_input_embeddings()(ids).detach().requires_grad_()
    saliency = attr.Saliency(lambda e: odds(model, None, inputs_embeds=e)).attribute(embeddings)
    found = explained(bert, "captum:method=Saliency")
    np.testing.assert_allclose(found, saliency.sum(2)[0, 1:-1], atol=1e-4)
    ablation = attr.FeatureAblation(lambda ids: sign * odds(model, ids)).attribute(ids, baselines=4)
    found = explained(bert, "leave-one-out:hide=mask")
    np.testing.assert_allclose(found, ablation[0, 1:-1], atol=1e-4)


def test_rollout_and_grad_attention_equal_the_matrix_products(bert):
    model, ids, sign = prepared(bert)
    output = model(ids, output_attentions=True)
    target = sign * (output.logits[0, 1] - output.logits[0, 0])
    rollout = relevance = identity = torch.eye(ids.shape[1])
    for a, da in zip(
        output.attentions, torch.autograd.grad(target, output.attentions), strict=True
    ):
        rollout = (0.5 * a[0].mean(0) + 0.5 * identity) @ rollout
        relevance = relevance + (a * da)[0].clamp(min=0).mean(0) @ relevance
    texts = [TEXT, TEXT + " and a very long night"]
    for name, matrix in (("attention-rollout", rollout), ("grad-attention", relevance)):
        np.testing.assert_allclose(
            explained(bert, name, texts), matrix[0, 1:-1].detach(), atol=1e-5
        )


def test_erasure_equals_the_papers_loop_whatever_the_batch(bert):
    model, ids, _ = prepared(bert)
    embeddings, mask = model.get_input_embeddings()(ids).detach(), torch.ones_like(ids)
    expected = np.zeros(8)
    for rank in range(5, 0, -1):
        layers = model(inputs_embeds=embeddings, attention_mask=mask, output_attentions=True)
        pick = int(layers.attentions[-1][0, :, 0, 1:-1].mean(0).argmax())
        expected[pick], embeddings[0, pick + 1], mask[0, pick + 1] = rank, 0, 0
    long, short = xgame.explain(bert, [TEXT, "good film"], "erasure", k=5)
    assert scores(long).tolist() == expected.tolist()
    assert short.message == ["film", "good"]


def test_erasure_runs_once_for_a_sweep(bert):
    alone, swept = (play(reviews(20), "erasure", bert, k=k) for k in (2, [2, 4]))
    pairs = zip(alone.documents(), swept.documents(), strict=True)
    assert all(a["explanations"][0]["picks"] == b["explanations"][0]["picks"] for a, b in pairs)
    assert swept.results[0]["model_rows"] == 4 * 20


@pytest.mark.parametrize("classifier", [Keywords(), additive()])
def test_input_reduction_leaves_the_least_that_keeps_the_prediction(classifier):
    found = xgame.explain(classifier, [TEXT, "film"], "input-reduction")
    assert [each.message for each in found] == [["awful"], ["film"]]


def test_input_reduction_stops_before_the_prediction_changes():
    def both(texts):
        return [0.9 if {"very", "good"} <= set(text.split()) else 0.2 for text in texts]

    assert xgame.explain(both, "a very good film", "input-reduction")[0].message == ["good", "very"]


def test_input_reduction_needs_a_prediction_that_can_change(caplog):
    with pytest.raises(UsageError, match="needs a classifier's decisions"):
        xgame.explain(text="slow but rude", explainers="input-reduction", **ASPECTS)
    found = xgame.explain(Keywords(), TEXT, "input-reduction,leave-one-out", target="positive")
    assert [each.explainer for each in found] == ["leave-one-out"]
    assert "not a target" in caplog.text


def test_saved_scores_of_one_decision_are_not_used_for_another():
    found = xgame.explain(text="slow but fine", explainers="leave-one-out", **ASPECTS)
    Path("s.jsonl").write_text("\n".join(json.dumps(each.to_dict()) for each in found))
    with pytest.raises(UsageError, match="several explanations of one text"):
        xgame.explain(text="slow but fine", explainers="saved:file=s.jsonl", **ASPECTS)
    assert explained(Keywords(), "saved:file=s.jsonl", "slow but fine").tolist() == [4, 0, 0]


def test_pmi_by_hand():
    train = ["good film"] * 6 + ["bad film"] * 2 + ["bad end"] * 2
    data = {"train": train, "test": ["Good bad film new"]}
    (found,) = xgame.explain(Keywords(), data=data, explainers="pmi:smoothing=5")
    expected = [math.log(9 / 11 / 0.6), math.log(6 / 9 / 0.4), math.log(9 / 13 / 0.6), 0]
    np.testing.assert_allclose(scores(found), expected)
    with pytest.raises(UsageError, match="--data"):
        xgame.explain(Keywords(), "good", "pmi")


def test_human_highlights_face_the_gold_label_and_are_not_ranked():
    documents = []
    for i, text in enumerate(reviews(120)):
        gold = ("negative", "positive")[i // 2 % 2]  # Unrelated to the prediction.
        marks = [None, (), ((0, 2),)][min(i // 20, 2)]
        documents.append(Document(f"{gold}ly {text}", label=gold, highlights=marks))
    run = play(documents, "human,human:keep_empty=true,leave-one-out")
    row = by_name(run)["human"]
    assert (row["documents"], row["k"], row["csr"], row["mean_words"]) == (80, None, 1, 1)
    assert (row["layperson_accuracy"], row["beats_random"]) == (1, None)
    assert by_name(run)["human:keep_empty=true"]["documents"] == 100
    assert run.conclusion["best"] == ["leave-one-out"]
    assert not any("human" in each["a"] + each["b"] for each in run.comparisons)
    with pytest.raises(UsageError, match="human highlights"):
        play(explainers="human")


@pytest.mark.parametrize("method", ["DeepLift", "GuidedBackprop", "LRP", "Nothing"])
def test_degenerate_captum_methods_are_refused(method):
    with pytest.raises(UsageError, match=f"Captum's {method} .* Choose from: Saliency"):
        xgame.explain(Keywords(), TEXT, f"captum:method={method}")


def test_a_captum_method_lists_only_the_options_that_can_be_given():
    with pytest.raises(UsageError, match=r"It has: baseline, steps\."):
        xgame.explain(Keywords(), TEXT, "captum:method=IntegratedGradients:window=2")


def test_every_explainer_beats_random_where_the_deciding_words_are_known():
    model, words = tiny.build("bert", num_hidden_layers=1, initializer_range=0.05)
    texts = reviews(400, seed=1, length=9)
    batch, classes = words(texts, padding=True, return_tensors="pt"), torch.arange(400) % 2
    optimiser = torch.optim.AdamW(model.parameters(), 0.01)
    for _ in range(60):
        optimiser.zero_grad()
        model(**batch, labels=classes).loss.backward()
        optimiser.step()
    names = (
        "topk-grad,grad-norm,topk-attention,attention-rollout,grad-attention,erasure,pmi,"
        "integrated-gradients,leave-one-out,input-reduction,lime:samples=40,"
        "kernel-shap:samples=40,captum:method=Saliency,captum:method=GradientShap:samples=8,"
        "captum:method=NoiseTunnel:samples=4,captum:method=Occlusion:window=2,"
        "captum:method=ShapleyValueSampling:samples=2"
    )
    run = play(reviews(100, length=16), names, (model, words), layperson="bow")
    assert [r["explainer"] for r in run.results if not (r["baseline"] or r["beats_random"])] == []
    for column, row in enumerate(row for row in run.results if not row["baseline"]):
        sent = [set(each["explanations"][column]["message"]) for each in run.documents()]
        found = np.mean([bool(each & {*GOOD, *BAD}) for each in sent])
        assert found > 0.5, row["explainer"]  # Two random words hold it one time in nine.


def test_all_means_those_that_apply_and_a_black_box_defaults_to_leave_one_out():
    names = {each.explainer for each in xgame.explain(Keywords(), TEXT, "all")}
    assert names == {
        "random",
        "leave-one-out",
        "input-reduction",
        "lime",
        "kernel-shap",
        "context-cite",
    }
    assert [each.explainer for each in xgame.explain(Keywords(), TEXT)] == ["leave-one-out"]
