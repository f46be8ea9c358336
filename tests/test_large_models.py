"""Weights in 16 bits, offloaded and quantised; and what must not copy them."""

import copy
import os
import pickle
import subprocess
import sys
import threading

import numpy as np
import peft
import pytest
import torch
import transformers
from torch.utils._python_dispatch import TorchDispatchMode

import tiny
import xgame
from test_generation import build
from test_hf_replies import speaker
from test_task_models import tagger
from test_translation import translator
from toys import VOCABULARY, Keywords, Sum, lookup, play, reviews, scores
from xgame import Document, Message
from xgame._base.options import ClassifierOptions
from xgame._model.loading import load_model
from xgame_laypeople import LanguageModel
from xgame_torch import TorchClassifier, widened

NAMES = "topk-grad,leave-one-out"
KINDS = {
    **{family: (lambda family=family: tiny.build(family), "", {}) for family in tiny.FAMILIES},
    "llm": (speaker, "llm:", {"labels": "yes,nope"}),
    "tagging": (tagger, "", {}),
    "answering": (lambda: tiny.build("bert", transformers.AutoModelForQuestionAnswering), "", {}),
    "generation": (lambda: build("llama"), "generate:", {"max_tokens": 3}),
    "translation": (translator, "", {"task": "translation"}),
}


def saved(model, words, dtype=torch.bfloat16):
    return tiny.save("half", model.to(dtype), words)


def stored(*models):
    """The bytes of their weights, with shared ones counted once."""
    storages = (weight.untyped_storage() for model in models for weight in model.parameters())
    return sum({each.data_ptr(): each.nbytes() for each in storages}.values())


def module_of(source):
    holder = getattr(source, "network", getattr(source, "translator", source))
    return holder.model


def explained(source, query=None, names=NAMES, **options):
    found = xgame.explain(source, [Document(t, query) for t in reviews(2, 0, 6)], names, **options)
    return np.concatenate([scores(each) for each in found])


@pytest.mark.parametrize("kind", KINDS)
def test_a_bf16_checkpoint_stays_in_bf16_and_gives_the_numbers_of_fp32_weights(kind):
    make, prefix, options = KINDS[kind]
    spec, query = prefix + saved(*make()), "good" if kind in ("answering", "generation") else None
    wide, narrow = (xgame.load_classifier(spec, precision=p, **options) for p in ("fp32", "bf16"))
    most = 0.75 if kind == "xlnet" else 0.6  # Its attention is always made in fp32.
    assert stored(module_of(narrow)) < most * stored(module_of(wide))
    assert narrow.offers == wide.offers
    for precision, tolerance in (("fp32", 1e-4), ("bf16", 1e-3)):
        ours, theirs = (explained(each, query, precision=precision) for each in (narrow, wide))
        np.testing.assert_allclose(ours, theirs, atol=tolerance * max(1, abs(theirs).max()))


def test_the_guards_compare_with_true_fp32(bert_folder):
    classifier = xgame.load_classifier(bert_folder)
    folder = saved(classifier.model, classifier.tokenizer)
    exact, low = (play(reviews(40), NAMES, folder, precision=p) for p in ("fp32", "bf16"))
    chances = np.array(
        [[each["probabilities"]["positive"] for each in run.documents()] for run in (exact, low)]
    )
    gaps, close = abs(chances[0] - chances[1]), abs(chances[0] - 0.5) < 0.08
    assert gaps[close].max() < 1e-5 < gaps.max()
    assert low.to_dict()["precision"]["predictions_agree"] == 1


def test_an_fp32_checkpoint_is_never_rounded_and_an_fp16_one_stays(bert_folder):
    wide = xgame.load_classifier(bert_folder, precision="bf16")
    assert {each.detach().dtype for each in wide.model.parameters()} == {torch.float32}
    folder = saved(wide.model, wide.tokenizer, torch.float16)
    narrow = xgame.load_classifier(folder, precision="bf16")
    assert narrow.embedding.weight.detach().dtype == torch.float16
    np.testing.assert_allclose(explained(narrow), explained(folder), atol=1e-5)


def test_no_whole_matrix_is_widened_or_kept_for_the_backward_pass(monkeypatch):
    class Largest(TorchDispatchMode):
        size = 0

        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            made = func(*args, **kwargs or {})
            if getattr(made, "dtype", None) == torch.float32:
                self.size = max(self.size, made.numel())
            return made

    monkeypatch.setattr("xgame_torch._narrow._BLOCK", 256)
    monkeypatch.setattr("xgame_torch._narrow._SCRATCH", threading.local())
    layer, inputs = torch.nn.Linear(64, 64).bfloat16(), torch.rand(2, 64, requires_grad=True)
    narrow = widened(layer)
    with Largest() as largest:
        (gradient,) = torch.autograd.grad(narrow(inputs).sum(), inputs)
    assert largest.size <= 256
    torch.testing.assert_close(gradient[0], layer.weight.float().sum(0))


def test_the_logits_of_a_language_model_come_from_an_fp32_layer():
    classifier, kinds = xgame.load_classifier(speaker(), labels="yes,nope"), set()
    classifier.model.register_forward_hook(lambda *given: kinds.add(given[2].logits.dtype))
    explained(classifier, precision="bf16")
    assert kinds == {torch.float32}


def test_an_adapters_weights_are_not_rounded_to_those_of_its_base():
    base = transformers.AutoModelForSequenceClassification.from_pretrained(
        saved(*tiny.build()), dtype=torch.float32
    )
    model = peft.get_peft_model(base, peft.LoraConfig(task_type="SEQ_CLS"))
    for weight in (each for each in model.parameters() if each.requires_grad):
        weight.data.normal_(0, 0.3)
    model.save_pretrained("adapter")
    narrow = xgame.load_classifier("adapter", precision="bf16")
    np.testing.assert_allclose(explained(narrow), explained("adapter"), atol=1e-5)


def test_a_bf16_model_in_memory_is_shared_and_left_as_it_was(caplog):
    model, words = tiny.build()
    classifier = xgame.load_classifier((model.bfloat16(), words), precision="bf16")
    assert {each.dtype for each in model.parameters()} == {torch.bfloat16}
    assert stored(model, classifier.model) < 1.2 * stored(model)
    wide = copy.deepcopy(model).float(), words
    np.testing.assert_allclose(explained(classifier), explained(wide), atol=1e-5)
    assert not caplog.text
    pipeline = transformers.pipeline("text-classification", model, tokenizer=words)
    run = play(reviews(20), "topk-grad", pipeline, precision="bf16")
    assert run.to_dict()["precision"]["top_words_agree"] is None
    assert "nothing is compared with fp32" in caplog.text


@pytest.mark.parametrize("asked", ["bf16", "auto"])
def test_a_worker_loads_what_the_driver_has_and_only_once(asked):
    model = load_model(saved(*tiny.build()), ClassifierOptions(precision=asked))
    copies = [pickle.loads(pickle.dumps(model.in_precision(each))) for each in ("bf16", "fp32")]
    assert [each.precision for each in copies] == ["bf16", "fp32"]
    assert copies[0].source is copies[1].source


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("kind", ["bert", "llm", "generation"])
def test_a_model_that_does_not_fit_is_offloaded(kind, precision, monkeypatch, caplog):
    make, prefix, options = KINDS[kind]
    spec, options = prefix + saved(*make()), options | {"precision": precision}
    expected = explained(spec, names=f"{NAMES},integrated-gradients:steps=3", **options)
    monkeypatch.setattr(
        "transformers.integrations.accelerate.get_max_memory", lambda *_: {"cpu": 2000}
    )
    source = xgame.load_classifier(spec, device="auto", **options)
    assert any(each.is_meta for each in module_of(source).parameters())
    assert "some weights stay on the disk" in caplog.text
    found = explained(source, names=f"{NAMES},integrated-gradients:steps=3", precision=precision)
    np.testing.assert_allclose(found, expected, atol=1e-3 * abs(expected).max())
    if kind == "bert":
        findings = play(reviews(30), "topk-grad", source, audit=True).results[0]["findings"]
        assert "offloaded model cannot be shuffled" in str(findings["ignores-model"])


@pytest.mark.parametrize("share", [None, 0, 1])
def test_a_quantised_layer_must_give_its_true_gradient(share, caplog):
    class KernelLinear(torch.nn.Linear):
        """bitsandbytes on a CPU has a backward pass that gives zeros."""

        def forward(self, inputs):
            output = super().forward(inputs)
            return output.detach() + (0 if share is None else share * (output - output.detach()))

    model, words = tiny.build()
    model.bert.encoder.layer[0].intermediate.dense.__class__ = KernelLinear
    assert ("gradients" in xgame.load_classifier((model, words)).offers) == (share == 1)
    assert ("KernelLinear layers give none" in caplog.text) == (share != 1)


def test_the_twin_takes_the_memory_of_one_layer_and_the_embeddings():
    folder = saved(*tiny.build("llama", num_hidden_layers=12))
    classifier = xgame.load_classifier(folder, precision="bf16")
    before, twin = classifier.fingerprint(), classifier.twin(0)
    assert stored(twin.model) < 0.2 * stored(classifier.model)
    for name, ours in classifier.model.named_parameters():
        assert ours.ndim == 1 or not torch.equal(ours, twin.model.get_parameter(name))
    assert classifier.fingerprint() == before


def test_the_twin_of_a_model_with_a_head_for_each_class_tells_the_classes_apart():
    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.table = torch.nn.Embedding(len(VOCABULARY), 4, padding_idx=0)
            self.heads = torch.nn.ModuleList(torch.nn.Linear(4, 1) for _ in "ab")

        def forward(self, ids):
            return torch.cat([head(self.table(ids).sum(1)) for head in self.heads], 1)

    torch.manual_seed(0)
    twin = TorchClassifier(Net(), lookup, "ab").twin(0)
    assert abs(explained(twin, names="topk-grad")).max() > 0.01


@pytest.mark.parametrize("kind", ["function", "bf16"])
def test_a_cheat_is_caught_on_a_model_with_batch_or_precision_attributes(kind):
    def function(texts):
        return Keywords().predict([Document(text) for text in texts])

    def cheat(words, prediction):
        return np.arange(len(words)) if prediction == "positive" else np.arange(len(words))[::-1]

    half = TorchClassifier(Sum().bfloat16(), lookup, Keywords.labels)
    model = xgame.load_classifier(function, labels=Keywords.labels) if kind == "function" else half
    findings = play(reviews(30), cheat, model).results[0]["findings"]
    assert "spell out the answer" in findings["encodes-label"]["text"]


def test_the_language_layperson_loads_its_model_once(monkeypatch):
    kind, loads = transformers.AutoModelForCausalLM, []
    load = kind.from_pretrained
    monkeypatch.setattr(kind, "from_pretrained", lambda *a, **k: loads.append(1) or load(*a, **k))
    layperson = LanguageModel(saved(*speaker()), precision="bf16")
    messages = [Message(("good",)), Message(("bad", "film"))]
    fitted = [copy.deepcopy(layperson).fit(messages, [], ["yes", "nope"]) for _ in range(2)]
    assert len(loads) == 1
    assert fitted[0]._model.model is fitted[1]._model.model
    assert set(fitted[0].predict(messages)) <= {"yes", "nope"}


def test_a_recurrent_layer_runs_under_bf16_on_a_processor_without_it():
    code = """
import torch, xgame, xgame_torch
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.lstm = torch.nn.Embedding(9, 8), torch.nn.LSTM(8, 2, batch_first=True)
    def forward(self, ids):
        return 50 * self.lstm(self.table(ids))[0][:, -1]
torch.manual_seed(0)
model = xgame_torch.TorchClassifier(Net(), lambda text: [len(w) for w in text.split()], "ab")
xgame.explain(model, "a good film", "topk-grad,leave-one-out", precision="bf16")
"""
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr[-2000:]
