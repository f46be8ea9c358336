"""Run by test_devices.py: explains each kind of model on the CPU and on the stand-in device."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from accelerate.hooks import AlignDevicesHook, add_hook_to_module
from transformers import AutoModelForQuestionAnswering

import stand_in
import tiny
import toys
import xgame
from test_generation import build
from test_hf_replies import speaker
from test_task_models import bi_encoder, tagger
from test_translation import translator
from xgame._base.options import sort_options
from xgame._model.loading import load_model
from xgame_models import train
from xgame_torch import _backend

TEXTS = ["the old actor was good in town", "a dull film", "not bad at all"]
NAMES = ["topk-grad", "topk-attention", "leave-one-out", "integrated-gradients:steps=2"]
MOST = Counter()
"""The most waits in one pass: xgame's own, and with those in the model's code."""


def counted(trace):
    def run(*arguments):
        stand_in.WAITS.clear()
        found = trace(*arguments)
        own = [each for each in stand_in.WAITS if "site-packages" not in each]
        MOST["own"], MOST["all"] = max(MOST["own"], len(own)), max(MOST["all"], len(stand_in.WAITS))
        return found

    return run


def scores(source, names, query=None, **options):
    found = xgame.explain(source, [xgame.Document(text, query) for text in TEXTS], names, **options)
    return np.array([word["score"] or 0 for each in found for word in each.words])


def compared(source, names=NAMES, elsewhere=None, **options):
    expected = scores(source, names, **options)
    MOST.clear()
    where = {} if elsewhere else {"device": stand_in.NAME}
    found = scores(elsewhere or source, names, **where, **options)
    return {"gap": float(abs(found - expected).max() / abs(expected).max()), **MOST}


def spread(family):
    """The embeddings and the first layer on the device, and the rest on the CPU.

    Autograd needs streams to cross devices, and the stand-in has none. So no gradient passes.
    """
    model, words = tiny.build(family)
    places = dict.fromkeys(("bert.embeddings", "bert.encoder.layer.0"), stand_in.DEVICE)
    places |= dict.fromkeys(("bert.encoder.layer.1", "bert.pooler", "dropout", "classifier"), "cpu")
    for name, place in places.items():
        add_hook_to_module(
            model.get_submodule(name), AlignDevicesHook(place, place_submodules=True)
        )
    model.bert.encoder.layer[0].register_forward_hook(lambda *given: given[2].detach())
    add_hook_to_module(model, AlignDevicesHook(io_same_device=True))
    return model, words


def trained(documents):
    Path("glove.txt").write_text("".join(f"{w} {toys.weight(w)} 0.5\n" for w in toys.VOCABULARY))
    train("cnn:epochs=1", {"train": documents, "test": documents}, "cnn", vectors="glove.txt")
    return "cnn"


def limits(free, **options):
    stand_in.MODULE.free = free
    return load_model("bert", sort_options({"device": stand_in.NAME, **options})[0]).limits()


def main():
    torch.set_num_threads(1)
    torch.autograd.set_multithreading_enabled(False)
    _backend.trace = counted(_backend.trace)
    bert, pair = tiny.save("bert", *tiny.build()), {"query": "a good plot"}
    deep = [*NAMES, "attention-rollout", "grad-attention", "erasure"]
    language = speaker()
    labelled = [xgame.Document(t, label="ab"[n % 2]) for n, t in enumerate(toys.reviews(40))]
    cases = {
        "bert": lambda: compared(bert, [*deep, "attention-knockout", "layer-grad"]),
        "gpt2": lambda: compared(tiny.save("gpt2", *tiny.build("gpt2")), deep),
        "llm": lambda: compared(
            "llm:" + tiny.save("llm", *language), "topk-grad,leave-one-out", labels="yes,nope"
        ),
        "tagging": lambda: compared(tiny.save("tagger", *tagger())),
        "answering": lambda: compared(
            tiny.save("answerer", *tiny.build("bert", AutoModelForQuestionAnswering)), **pair
        ),
        "bi-encoder": lambda: compared(bi_encoder(), **pair),
        "generation": lambda: compared(
            "generate:" + tiny.save("llama", *build("llama")), max_tokens=3, **pair
        ),
        "translation": lambda: compared(
            tiny.save("t5", *translator()), NAMES[:3], task="translation"
        ),
        "trained": lambda: compared(trained(labelled)),
        "spread": lambda: compared(bert, "attention-rollout,erasure,leave-one-out", spread("bert")),
    }
    found = {name: case() for name, case in cases.items()}
    found["limits"] = [
        limits(1),
        limits(2**27 + 2**25),
        limits(2**40),
        limits(2**40, batch_size=64),
    ]
    print(json.dumps(found))


if __name__ == "__main__":
    main()
