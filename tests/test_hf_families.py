"""Every family, against the plain model and against Captum called directly."""

import numpy as np
import pytest
import torch
from captum.attr import LayerGradientXActivation

import tiny
import xgame
from toys import scores
from xgame import Document
from xgame_hf._sequence import SequenceClassifier

TEXTS = [
    "good",
    "the plot was awful and the music was very dull",
    "It's $3, isn't it? Not bad at all!",
    "a lovely film",
    "a </s> [SEP] film",
]
PAIRS = [Document(text, query) for text, query in zip(TEXTS, TEXTS[::-1], strict=True)]
ONE_PASS = ["topk-grad", "grad-norm", "topk-attention"]


@pytest.fixture(scope="module", params=tiny.FAMILIES)
def family(request):
    model, words = tiny.build(request.param)
    classifier = SequenceClassifier(model, words, xgame.ClassifierOptions())
    return request.param, model, words, classifier


def plain(model, words, document, **more):
    segments = [document.text] + [document.query] * (document.query is not None)
    return model(**words(*segments, return_tensors="pt"), **more)


def by_hand(words, text, token_scores):
    """Spread each token's score evenly over those of its characters that are in words."""
    spans = [(w["start"], w["end"]) for w in text.words]
    owner = {c: i for i, (start, end) in enumerate(spans) for c in range(start, end)}
    encoded = words(text.text, return_offsets_mapping=True)
    totals = np.zeros(len(spans))
    for (start, end), score in zip(encoded["offset_mapping"], token_scores.tolist(), strict=True):
        owners = [owner[c] for c in range(start, end) if c in owner]
        for word in owners:
            totals[word] += score / len(owners)
    return totals


@pytest.mark.parametrize("explainers", ["random", ONE_PASS])
def test_probabilities_equal_the_plain_models(family, explainers):
    _, model, words, classifier = family
    for documents in ([Document(text) for text in TEXTS], PAIRS):
        found = xgame.explain(classifier, data=documents, explainers=explainers)
        found = found[:: len(found) // len(documents)]
        for document, explanation in zip(documents, found, strict=True):
            expected = plain(model, words, document).logits.softmax(1)[0].tolist()
            assert list(explanation.probabilities.values()) == pytest.approx(expected, abs=1e-5)
            assert classifier.predict([document])[0] == pytest.approx(expected, abs=1e-5)


def test_the_reference_is_the_plain_models(family):
    _, model, words, classifier = family
    documents = [*map(Document, TEXTS), *PAIRS]
    for document, row in zip(documents, classifier.reference(documents), strict=True):
        expected = plain(model, words, document).logits.softmax(1)[0].tolist()
        assert row == pytest.approx(expected, abs=1e-5)


def test_scores_do_not_depend_on_batch_mates(family):
    together = xgame.explain(family[3], TEXTS, ONE_PASS)
    alone = xgame.explain(family[3], TEXTS, ONE_PASS, batch_size=1)
    for a, b in zip(together, alone, strict=True):
        assert np.abs(scores(a)).max() > 0
        np.testing.assert_allclose(scores(a), scores(b), atol=1e-4, rtol=1e-4)


def test_gradient_scores_equal_captums(family):
    name, model, words, classifier = family
    found = xgame.explain(classifier, TEXTS[:4], ["topk-grad", "grad-norm"])
    tables = [model.get_input_embeddings()]
    if model.config.is_encoder_decoder:
        tables = [model.base_model.encoder.embed_tokens, model.base_model.decoder.embed_tokens]
    for product, norm in zip(found[::2], found[1::2], strict=True):
        encoded = words(product.text, return_tensors="pt")
        target = classifier.labels.index(product.prediction)

        def log_odds(ids, encoded=encoded, target=target):
            logits = model(**{**encoded, "input_ids": ids}).logits
            return logits.double().softmax(1)[:, target].logit()

        for explanation, multiply in ((product, True), (norm, False)):
            method = LayerGradientXActivation(log_odds, tables, multiply_by_inputs=multiply)
            total, *decoder = (each.detach() for each in method.attribute(encoded["input_ids"]))
            total = total[:, 0] if name == "xlnet" else total[0]
            if decoder:  # The decoder reads the same words, one step later.
                total[:-1] += decoder[0][0, 1:]
            expected = by_hand(words, explanation, total.sum(1) if multiply else total.norm(dim=1))
            np.testing.assert_allclose(scores(explanation), expected, atol=1e-4, rtol=1e-4)


def test_attention_is_that_of_the_token_the_head_reads(family):
    name, _, words, classifier = family
    model, _ = tiny.build(name, attn_implementation="eager")
    row = -1 if name in ("gpt2", "llama", "bart", "t5", "xlnet") else 0
    for text in TEXTS[1:3]:
        last, first = xgame.explain(
            classifier, text, "topk-attention,topk-attention:layer=0:head=1"
        )
        output = plain(model, words, Document(text), output_attentions=True)
        layers = output.cross_attentions if model.config.is_encoder_decoder else output.attentions
        expected = by_hand(words, last, layers[-1][0, :, row].mean(0))
        np.testing.assert_allclose(scores(last), expected, atol=1e-5)
        expected = by_hand(words, first, layers[0][0, 1, row])
        np.testing.assert_allclose(scores(first), expected, atol=1e-5)


def state(model):
    modules = list(model.modules())
    return (
        [(m.training, len(m._forward_hooks), len(m._forward_pre_hooks)) for m in modules],
        [m.config._attn_implementation for m in modules if hasattr(m, "config")],
        [(p.requires_grad, p.grad, p.sum().item()) for p in model.parameters()],
        model.config.to_dict(),
    )


@pytest.mark.parametrize("name", tiny.FAMILIES)
def test_the_model_is_left_as_found_and_dropout_is_off(name):
    model, words = tiny.build(name)
    model.train()
    model.get_input_embeddings().requires_grad_(False)
    before = state(model)
    classifier = SequenceClassifier(model, words, xgame.ClassifierOptions())
    first = xgame.explain(classifier, TEXTS[:2], "all", k=2)
    with torch.inference_mode():
        assert xgame.explain(classifier, TEXTS[:2], ONE_PASS, k=2) == [
            each for each in first if each.explainer in ONE_PASS
        ]
    assert state(model) == before


def test_padding_is_used_wherever_it_is_harmless(family):
    name, _, _, classifier = family
    keys = {classifier.batch_key(t) for t in classifier.tokenize([*map(Document, TEXTS[:4])])}
    assert (len(keys) == 1) == (name != "xlnet")
