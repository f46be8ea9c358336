import json
import subprocess
import sys

import pytest
import torch

import toys
import xgame
from conftest import ROOT
from xgame._base.options import Usual
from xgame.cli import main
from xgame.toolkit import out_of_memory
from xgame_torch import seeded


def test_on_a_stand_in_device_scores_are_the_cpus_and_a_pass_waits_twice():
    command = [sys.executable, ROOT / "tests/on_stand_in.py"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=500)
    assert done.returncode == 0, done.stderr[-3000:]
    found = json.loads(done.stdout.splitlines()[-1])
    assert found.pop("limits") == [[64, 2048], [512, 16384], [2048, 65536], [64, 65536]]
    for name, each in found.items():
        assert each["gap"] < 1e-4, name
        assert name == "spread" or each["own"] == 2, name


def test_a_batch_limit_that_is_typed_never_grows():
    flags = main.commands["explain"].make_context("explain", ["a", "--batch-size", "64"]).params
    assert [isinstance(flags[name], Usual) for name in ("batch_size", "batch_tokens")] == [0, 1]


@pytest.mark.parametrize("by_operation", [False, True])
def test_tf32_is_off_in_both_passes_and_is_restored(by_operation):
    cudnn, seen, classifier = torch.backends.cudnn, set(), toys.additive()

    def state():
        return cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision

    def watch(_, __, output):
        seen.add(("forward", "tf32" in state()))
        if output.requires_grad:
            output.register_hook(lambda _: seen.add(("backward", "tf32" in state())))

    classifier.model.register_forward_hook(watch)
    try:
        cudnn.conv.fp32_precision = "ieee" if by_operation else "tf32"
        before = state()
        xgame.explain(classifier, "a good film", "topk-grad,integrated-gradients")
        assert (seen, state()) == ({("forward", False), ("backward", False)}, before)
    finally:
        cudnn.allow_tf32 = True


def test_mps_is_seeded_and_gets_its_state_back(monkeypatch):
    states = ["the user's"]
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.mps, "get_rng_state", lambda: states[-1])
    monkeypatch.setattr(torch.mps, "set_rng_state", states.append)
    monkeypatch.setattr(torch.mps, "manual_seed", states.append)
    with seeded(7):
        assert states[-1] == 7
    assert states[-1] == "the user's"


@pytest.mark.parametrize(
    "error",
    [
        RuntimeError("DefaultCPUAllocator: not enough memory: you tried to allocate 8 bytes."),
        OSError("[WinError 8] Not enough memory resources are available to process this command"),
        OSError("[WinError 1455] The paging file is too small for this operation to complete"),
    ],
)
def test_windows_runs_out_of_memory_in_its_own_words(error, bert_folder, monkeypatch):
    def fail(*_, **__):
        raise error

    classifier = toys.additive()
    classifier.model.register_forward_pre_hook(lambda _, ids: fail() if len(ids[0]) > 2 else None)
    assert xgame.explain(classifier, "a good film in town", "leave-one-out")
    assert not out_of_memory(OSError("No such file"))
    monkeypatch.setattr("transformers.AutoModelForSequenceClassification.from_pretrained", fail)
    with pytest.raises(xgame.XgameError, match=r"does not fit in memory.*--device auto"):
        xgame.load_classifier(bert_folder)
