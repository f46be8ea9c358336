"""Batches, memory and randomness: the faults that other tools have had."""

import gc
import weakref

import numpy as np
import pytest
import torch

import tiny
import xgame
from toys import Keywords, additive, by_name, play, reviews, scores


def test_every_stage_obeys_the_batch_size():
    classifier, sizes = additive(), []
    classifier.model.register_forward_pre_hook(lambda _, args: sizes.append(len(args[0])))
    texts = reviews(60, length=2)
    play(
        texts, "topk-grad,leave-one-out,pmi,integrated-gradients:steps=3", classifier, batch_size=7
    )
    xgame.explain(classifier, texts[:8], "all,captum:method=GradientShap", batch_size=7)
    assert max(sizes) == 7


def test_many_words_and_many_classes_stay_within_the_limits():
    sizes = []

    def wide(texts):
        sizes.append(len(texts))
        return np.full((len(texts), 200), 1 / 200)

    text = " ".join(f"w{i}" for i in range(400))
    xgame.explain(wide, text, labels=range(200), batch_size=16, batch_tokens=10**6)
    assert (max(sizes), sum(sizes)) == (16, 401)


@pytest.mark.parametrize("name", ["lime:samples=1000", "kernel-shap:samples=1000"])
def test_no_copy_is_scored_twice(name):
    classifier = Keywords()
    xgame.explain(classifier, "a good film", name)
    texts = [document.text for call in classifier.calls for document in call]
    assert len(texts) == len(set(texts)) == 8


def test_copies_are_pooled_across_documents():
    classifier = Keywords()
    xgame.explain(classifier, ["a good film", "a bad film"], "lime")
    assert [len(call) for call in classifier.calls] == [2, 10]


def test_cost_is_reported_for_each_explainer():
    texts = [f"n{i} {text}" for i, text in enumerate(["good film", "bad film"] * 10)]
    rows = by_name(play(texts, "leave-one-out,pmi"))
    assert (rows["pmi"]["model_rows"], rows["leave-one-out"]["model_rows"]) == (20, 20 + 42)
    assert rows["leave-one-out"]["seconds"] > 0


@pytest.mark.parametrize("family", ["bert", "deberta-v2"])
def test_attention_layers_are_dropped_as_they_come(family):
    sizes = {"max_position_embeddings": 2048, "num_hidden_layers": 4}
    classifier = xgame.load_classifier(tiny.build(family, **sizes))
    forward, held, alive = classifier.forward, [], []

    def counting(tokens, embeddings, observe):
        def watch(weights, reader):
            held.append(weakref.ref(weights))
            alive.append(sum(each() is not None for each in held))
            observe(weights, reader)

        return forward(tokens, embeddings, watch)

    classifier.forward, classifier.reference = counting, None
    (found,) = xgame.explain(classifier, "good film " * 1000, "topk-attention")
    assert alive == [1] * 4
    assert scores(found).shape == (2000,)


def test_repeated_calls_leave_nothing_behind():
    classifier = xgame.load_classifier(tiny.build("bert", num_hidden_layers=1))

    def tensors():
        gc.collect()
        return sum(type(each) is torch.Tensor for each in gc.get_objects())

    before = tensors()
    kept = [xgame.explain(classifier, "good", "topk-grad,grad-attention") for _ in range(50)]
    assert tensors() == before
    assert kept[0] == kept[-1]
    assert not any(module._forward_hooks for module in classifier.model.modules())
    assert all(weight.grad is None for weight in classifier.model.parameters())


@pytest.mark.parametrize(
    "name",
    ["random", "lime:samples=30", "kernel-shap:samples=30", "captum:method=GradientShap:samples=3"],
)
def test_a_document_has_one_result_wherever_it_stands(name, bert_folder):
    classifier, texts = xgame.load_classifier(bert_folder), reviews(8, length=4)
    state = torch.get_rng_state(), np.random.get_state()[1].copy()
    last = scores(xgame.explain(classifier, texts, name)[7])
    for others in (texts[::-1], texts[7:]):
        np.testing.assert_allclose(
            scores(xgame.explain(classifier, others, name)[0]), last, atol=1e-3
        )
    assert not np.allclose(scores(xgame.explain(classifier, texts[7], name, seed=1)[0]), last)
    assert torch.equal(torch.get_rng_state(), state[0])
    assert (np.random.get_state()[1] == state[1]).all()
