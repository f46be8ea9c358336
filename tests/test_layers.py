"""Hidden states, attention values and the explainers on them, against plain autograd and Captum."""

import numpy as np
import pytest
import torch
from captum import attr

import tiny
import xgame
from test_hf_families import TEXTS, by_hand
from toys import scores
from xgame import UsageError

WITH_KNOCKOUT = [name for name in tiny.FAMILIES if name not in ("bart", "t5", "xlnet")]


def load(name):
    depth = {"xlnet": "n_layer", "t5": "num_layers", "bart": "encoder_layers"}
    key = {"distilbert": "n_layers", "gpt2": "n_layer"}.get(name) or depth.get(name)
    model, words = tiny.build(name, attn_implementation="eager", **{key or "num_hidden_layers": 3})
    other, _ = tiny.build(name, **{key or "num_hidden_layers": 3})
    return model, words, xgame.load_classifier((other, words))


@pytest.fixture(scope="module", params=tiny.FAMILIES)
def family(request):
    return request.param, *load(request.param)


@pytest.fixture(scope="module")
def bert():
    return load("bert")


def odds(logits):
    return logits[0].double().softmax(0).max().logit()


def test_layer_grad_equals_autograd(family):
    name, model, words, classifier = family
    for found in xgame.explain(classifier, TEXTS[:4], "layer-grad"):
        states = []
        hooks = [
            layer.register_forward_hook(lambda m, x, y, to=states: to.append(y[0]))
            for layer in (model.transformer.layer if name == "xlnet" else ())
        ]
        output = model(**words(found.text, return_tensors="pt"), output_hidden_states=True)
        for hook in hooks:
            hook.remove()
        states = states or output.get("encoder_hidden_states", output.get("hidden_states"))[1:]
        gradients = torch.autograd.grad(odds(output.logits), states[:-1])
        total = sum((h * g).sum(2).flatten() for h, g in zip(states, gradients, strict=False))
        assert np.abs(scores(found)).max() > 1e-3
        np.testing.assert_allclose(scores(found), by_hand(words, found, total), atol=1e-4)


def test_the_knockout_is_the_gradient_at_a_bias_on_the_attention_logits(family, monkeypatch):
    name, model, words, classifier = family
    if name not in WITH_KNOCKOUT:
        with pytest.raises(UsageError, match="needs gradients of the attention"):
            xgame.explain(classifier, "good", "attention-knockout")
        return
    explanations, plain = xgame.explain(classifier, TEXTS[:4], "attention-knockout"), torch.softmax
    for found in explanations:
        encoded = words(found.text, return_tensors="pt")
        bias = torch.zeros(encoded["input_ids"].shape[1], requires_grad=True)

        def biased(x, dim=-1, dtype=None, bias=bias):
            return plain(x + bias if x.ndim == 4 else x, dim)

        monkeypatch.setattr(torch.nn.functional, "softmax", biased)
        (gradient,) = torch.autograd.grad(odds(model(**encoded).logits), bias)
        np.testing.assert_allclose(scores(found), by_hand(words, found, gradient), atol=1e-4)


class ValueNorm:
    needs, reads_layers = ("attention", "attention-values"), (1,)

    def explain(self, batch):
        pairs = zip(batch.attention(), batch.attention_values(), strict=True)
        return batch.to_words([(a[1] * np.linalg.norm(v[0], axis=2)).sum(0) for a, v in pairs])


class Middle:
    needs, reads_layers = ("layer-outputs", "layer-gradients"), (1, -3)

    def explain(self, batch):
        pairs = zip(batch.hidden_states(), batch.hidden_gradients(), strict=True)
        return batch.to_words([(h * g).sum(axis=(0, 2)) for h, g in pairs])


def test_declared_layers_and_values_come_from_the_one_pass(bert):
    model, words, classifier = bert
    names = [ValueNorm, Middle, "layer-grad", "attention-knockout", "topk-grad"]
    xgame.explain(classifier, TEXTS[1], "random")
    calls, values = [], []
    with classifier.model.register_forward_hook(lambda *_: calls.append(1)):
        norm, middle, summed, *_ = xgame.explain(classifier, TEXTS[1], names)
    assert calls == [1]
    np.testing.assert_allclose(scores(middle), scores(summed), atol=1e-5)
    projection = model.bert.encoder.layer[1].attention.self.value
    with projection.register_forward_hook(lambda m, x, y: values.append(y[0].view(-1, 2, 8))):
        weights = model(**words(TEXTS[1], return_tensors="pt"), output_attentions=True).attentions
    expected = (weights[1][0, :, 0] * values[0].norm(dim=2).T).sum(0)
    np.testing.assert_allclose(scores(norm), by_hand(words, norm, expected), atol=1e-5)


def test_a_layer_that_is_not_there_is_refused(bert):
    with pytest.raises(UsageError, match="no layer 3. Choose from 0 to 2"):
        xgame.explain(bert[2], "good", "captum:method=LayerConductance:layer=3")


@pytest.mark.parametrize(
    "method",
    [
        "LayerGradientXActivation",
        "LayerIntegratedGradients",
        "LayerConductance",
        "InternalInfluence",
    ],
)
def test_layer_methods_equal_captum_called_directly(bert, method):
    model, words, classifier = bert
    path = method != "LayerGradientXActivation"
    name = f"captum:method={method}:layer=0" + ":steps=6" * path
    for found in xgame.explain(classifier, TEXTS[1:4:2], name, batch_size=4):
        ids, table = (
            words(found.text, return_tensors="pt")["input_ids"],
            model.get_input_embeddings(),
        )
        start = torch.cat([ids[:, :1], 0 * ids[:, 1:-1], ids[:, -1:]], dim=1)
        sign = 2 * classifier.labels.index(found.prediction) - 1

        def forward(embeddings, sign=sign):
            return sign * model(inputs_embeds=embeddings).logits.diff()[:, 0]

        direct = getattr(attr, method)(forward, model.bert.encoder.layer[0])
        more = {"baselines": table(start), "n_steps": 6} if path else {}
        expected = direct.attribute(table(ids), **more)[0].sum(1)
        np.testing.assert_allclose(scores(found), by_hand(words, found, expected), atol=1e-4)


def test_grad_attention_alone_takes_one_pass(bert):
    *_, classifier = bert
    xgame.explain(classifier, TEXTS[1], "random")
    calls = []
    with classifier.model.register_forward_hook(lambda *_: calls.append(1)):
        xgame.explain(classifier, TEXTS[1], "grad-attention")
    assert calls == [1]


def test_a_short_pair_is_shown_by_leave_one_out_first(bert):
    *_, classifier = bert
    assert xgame.explain(classifier, "a good film")[0].explainer == "layer-grad"
    assert xgame.explain(classifier, "a good film", query="a plot")[0].explainer == "leave-one-out"
