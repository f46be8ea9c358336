"""Unusual models get their own answers, and all are left as they were found."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers

import tiny
import xgame
from toys import reviews, scores
from xgame import Document, XgameError

LONG = " ".join(reviews(8))
TEXTS = ["a good film", "a bad plot", "the very dull story of the town"]


def plain(model, words, texts, **options):
    with torch.no_grad():
        rows = [model(**words(text, return_tensors="pt", **options)).logits for text in texts]
    return torch.cat(rows).softmax(1).numpy()


def big_bird():
    words = tiny.tokenizer("wordpiece")
    sizes = {"block_size": 4, "num_random_blocks": 1, "max_position_embeddings": 256}
    config = transformers.BigBirdConfig(vocab_size=len(words), **tiny.SIZES, **sizes)
    torch.manual_seed(0)
    return transformers.BigBirdForSequenceClassification(config).eval(), words


def test_big_bird_keeps_its_sparse_attention():
    model, words = big_bird()
    texts = [LONG, "a good film", LONG[:-20], " ".join(LONG.split()[:24])]
    expected = np.concatenate([plain(copy.deepcopy(model), words, [text]) for text in texts])
    modules, states = list(model.modules()), (np.random.get_state()[1], torch.get_rng_state())
    classifier = xgame.load_classifier((model, words))
    documents = [*map(Document, texts)]
    np.testing.assert_allclose(xgame.predict(classifier, documents), expected, atol=1e-5)
    np.testing.assert_allclose(classifier.reference(documents), expected, atol=1e-5)
    found = xgame.explain(classifier, texts, "topk-grad")
    np.testing.assert_allclose([[*e.probabilities.values()] for e in found], expected, atol=1e-5)
    with pytest.raises(IndexError):
        classifier.forward([xgame.Tokens(np.array([10**6]), np.zeros((1, 2), int))])
    assert list(model.modules()) == modules
    assert (np.random.get_state()[1] == states[0]).all()
    assert torch.equal(torch.get_rng_state(), states[1])
    np.testing.assert_allclose(plain(model, words, [LONG]), expected[:1], atol=1e-6)


@pytest.mark.parametrize("family", ["llama", "t5"])
def test_a_failing_call_leaves_the_configuration_and_the_tokenizer(family):
    model, words = tiny.build(family)
    words.backend_tokenizer.enable_truncation(7)

    def state():
        configs = [dict(vars(m.config)) for m in model.modules() if hasattr(m, "config")]
        return configs, words.backend_tokenizer.to_str(), transformers.logging.get_verbosity()

    before = state()
    classifier = xgame.load_classifier((model, words))
    model.register_forward_hook(lambda *_: 1 / 0)
    with pytest.raises(XgameError, match="ZeroDivisionError"):
        xgame.explain(classifier, TEXTS, "topk-attention")
    assert state() == before


def failing_backward(model, errors):
    def fail(_):
        if (error := next(errors, None)) is not None:
            raise error

    def watch(_, __, output):
        if output.requires_grad:
            output.register_hook(fail)

    model.classifier.register_forward_hook(watch)


def test_gradients_never_go_off_in_silence(caplog):
    def offers(*errors):
        model, words = tiny.build("bert")
        failing_backward(model, iter(errors))
        return xgame.load_classifier((model, words)).offers

    assert "gradients" in offers(RuntimeError("a passing fault"))
    with pytest.raises(XgameError, match="out of memory"):
        offers(RuntimeError("CUDA out of memory"))
    assert not caplog.text
    assert "gradients" not in offers(*[RuntimeError("no derivative")] * 9)
    assert "offers no gradients (RuntimeError: no derivative)" in caplog.text


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")
@pytest.mark.parametrize("layers", [{torch.nn.Linear}, {"bert.encoder"}])
def test_a_quantised_model_offers_attention_and_no_gradients(layers):
    model, words = tiny.build("bert", attn_implementation="eager")
    model = torch.ao.quantization.quantize_dynamic(model, layers)
    classifier = xgame.load_classifier((model, words))
    assert set(classifier.offers) == {
        "attention",
        "attention-maps",
        "attention-values",
        "erasing",
        "layer-outputs",
    }
    expected = plain(model, words, TEXTS)  # Alone, since a batch would share one scale.
    for each in xgame.explain(classifier, TEXTS):
        row = expected[TEXTS.index(each.text)]
        assert [*each.probabilities.values()] == pytest.approx(row, abs=1e-5)
    (found,) = xgame.explain(classifier, TEXTS[2], "topk-attention")
    last = model(**words(TEXTS[2], return_tensors="pt"), output_attentions=True).attentions[-1]
    np.testing.assert_allclose(scores(found), last[0, :, 0, 1:-1].mean(0).detach(), atol=1e-5)


def test_canine_is_padded_to_its_least_length():
    sizes = {"max_position_embeddings": 64, "num_hash_buckets": 64, "num_hash_functions": 2}
    config = transformers.CanineConfig(**tiny.SIZES, **sizes, local_transformer_stride=16)
    torch.manual_seed(0)
    model = transformers.CanineForSequenceClassification(config).eval()
    words = transformers.CanineTokenizer(model_max_length=64)
    (found,) = xgame.explain((model, words), "tasty")
    odds = [
        torch.tensor(rows[0, int(found.prediction[-1])]).logit()
        for rows in (
            plain(model, words, ["tasty"]),
            plain(model, words, [""], padding="max_length", max_length=4),
        )
    ]
    assert found.explainer == "leave-one-out"
    assert scores(found) == pytest.approx([float(odds[0] - odds[1])], abs=1e-4)
    assert xgame.explain((model, words), "a good film", "lime")


def test_threads_share_one_classifier():
    model, words = tiny.build("llama", max_position_embeddings=64)
    classifier, before = xgame.load_classifier((model, words)), dict(vars(model.config))

    def work(number):
        texts = [*TEXTS, LONG][number % 4 :]
        names = ["topk-attention", "topk-grad", "attention-rollout"][number % 3]
        found = [each.to_dict() for each in xgame.explain(classifier, texts, names)]
        tokens = classifier.tokenize([Document(TEXTS[0])])
        steering = classifier.steering(tokens, 0)
        moved = steering.replay(steering.weights.flip(-1)[:, None]).tolist()
        return found, moved, classifier.fingerprint(), classifier.reference([Document(LONG)])

    expected = [work(number) for number in range(12)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(12))) == expected
    assert vars(model.config) == before


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("truncation_side", "left"),
        ("padding_side", "left"),
        ("chat_template", "{{ messages }}"),
        ("model_input_names", ["input_ids", "attention_mask"]),
        ("split_special_tokens", True),
        ("mask_token", "[UNK]"),
    ],
)
def test_the_fingerprint_covers_the_tokenizers_settings(name, value):
    model, words = tiny.build("bert")
    before = xgame.load_classifier((model, words)).fingerprint()
    words(["a", "a good film"], truncation=True, max_length=3, padding=True)
    assert xgame.load_classifier((model, words)).fingerprint() == before
    setattr(words, name, value)
    assert xgame.load_classifier((model, words)).fingerprint() != before
