import json
import socket
from pathlib import Path

import pytest
import torch
import transformers

import tiny
import xgame
from toys import by_name, play, reviews
from xgame import XgameError
from xgame_hf import _hub as hub

DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def test_one_pass_serves_the_prediction_and_three_explainers(bert_folder):
    classifier = xgame.load_classifier(bert_folder)
    shapes, backward, checked = [], [], []

    def spy(module, args, kwargs, output):
        if not output.logits.requires_grad:
            checked.extend(kwargs["input_ids"])
            return
        shapes.append(kwargs["input_ids"].shape)
        output.logits.register_hook(backward.append)
        assert not any(weight.requires_grad for weight in module.parameters())

    classifier.model.register_forward_hook(spy, with_kwargs=True)
    run = play(reviews(100), None, classifier, batch_tokens=200)
    assert {"topk-grad", "grad-norm", "topk-attention"} <= by_name(run).keys()
    assert sum(rows for rows, _ in shapes) == 100 + 20  # And the sample for encodes-label.
    assert len(backward) == len(shapes)
    assert len(checked) <= 5 * 16  # The samples that check the model's answers.
    assert max(rows * width for rows, width in shapes) <= 200


def test_a_model_without_a_trained_head_is_refused(tmp_path):
    folder = tiny.save(tmp_path, *tiny.build("bert", transformers.AutoModel))
    with pytest.raises(XgameError, match="no trained classification head"):
        xgame.load_classifier(folder)


def test_a_folder_without_a_tokenizer_is_refused(tmp_path):
    tiny.build("bert")[0].save_pretrained(tmp_path)
    with pytest.raises(XgameError, match="tokenizer"):
        xgame.load_classifier(tmp_path)


class Payload:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def test_of_pickled_weights_only_tensors_are_read(tmp_path):
    model, words = tiny.build("bert")
    tiny.save(tmp_path, model, words)
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(XgameError, match="no PyTorch weights"):
        xgame.load_classifier(tmp_path)
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    assert torch.equal(
        xgame.load_classifier(tmp_path).model.classifier.weight, model.classifier.weight
    )
    torch.save({"more": Payload()}, tmp_path / "pytorch_model.bin")
    for trust in (False, True):
        with pytest.raises(XgameError, match="more than tensors"):
            xgame.load_classifier(tmp_path, trust_remote_code=trust)
    assert not Path("ran").exists()


def test_a_subfolder_of_a_folder(tmp_path):
    tiny.save(tmp_path / "best", *tiny.build("bert", num_labels=3))
    assert len(xgame.load_classifier(f"hf:{tmp_path}", subfolder="best").labels) == 3
    tiny.save(tmp_path, *tiny.build("bert"))
    assert len(xgame.load_classifier(tmp_path, subfolder="best").labels) == 3
    with pytest.raises(XgameError, match="subfolder 'worst'"):
        xgame.load_classifier(tmp_path, subfolder="worst")
    with pytest.raises(XgameError, match="no revisions"):
        xgame.load_classifier(tmp_path, revision="v2")
    with pytest.raises(XgameError, match="loaded already"):
        xgame.load_classifier(tiny.build("bert"), revision="v2")


@pytest.mark.parametrize("package", ["sentencepiece", "protobuf"])
def test_a_package_that_a_tokenizer_needs_is_named(tmp_path, monkeypatch, package):
    tiny.build("deberta-v2")[0].save_pretrained(tmp_path)
    (tmp_path / "spm.model").write_bytes(b"pieces")
    monkeypatch.setattr(f"xgame_hf._loading.is_{package}_available", lambda: False)
    with pytest.raises(XgameError, match=f"pip install {package}$"):
        xgame.load_classifier(tmp_path)


def test_remote_code_needs_trust(tmp_path):
    mapping = {"AutoConfig": "own.Config", "AutoModelForSequenceClassification": "own.Model"}
    Path("config.json").write_text(json.dumps({"model_type": "own", "auto_map": mapping}))
    Path("own.py").write_text("open('ran', 'w')")
    with pytest.raises(XgameError, match="--trust-remote-code"):
        xgame.load_classifier(tmp_path)
    assert not Path("ran").exists()


def test_a_missing_hub_model(cli, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    error = cli("explain", "--classifier", "nobody/nothing", "good", code=1).stderr
    assert "Cannot load the model 'nobody/nothing'" in error
    assert "Check the spelling" in error


@pytest.mark.download
def test_without_a_network_nothing_is_tried_again(cli, monkeypatch, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as closed:
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
    xgame.load_classifier(DISTILBERT)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", address)
    monkeypatch.setattr(hub, "_answers", hub._answers.__wrapped__)
    monkeypatch.setattr("time.sleep", lambda seconds: pytest.fail("It waited to try again."))
    assert xgame.load_classifier(DISTILBERT).labels == ["NEGATIVE", "POSITIVE"]
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    (line,) = cli("explain", "good", code=1).stderr.splitlines()
    assert "has not been downloaded, and the Hugging Face Hub cannot be reached" in line
    assert "your connection" in cli("data", "hf:some/data", code=1).stderr


def test_an_unknown_device(cli, bert_folder):
    error = cli("explain", "--classifier", bert_folder, "--device", "abacus", "good", code=2).stderr
    assert "--device cpu" in error


def test_weights_are_loaded_in_fp32_and_fingerprinted(tmp_path, bert_folder):
    model, words = tiny.build("bert", id2label={0: "negative", 1: "positive"})
    loaded = xgame.load_classifier(tiny.save(tmp_path, model.bfloat16(), words))
    assert loaded.model.dtype == torch.float32
    again = [xgame.load_classifier(bert_folder).fingerprint() for _ in range(2)]
    assert again[0] == again[1] != loaded.fingerprint()


@pytest.mark.download
def test_the_real_default_model_equals_its_pipeline():
    text = "It's not worth $12, and I can't say it was fun."
    (expected,) = transformers.pipeline("text-classification", DISTILBERT)(text)
    found = xgame.explain(text=text)[0]
    assert found.prediction == expected["label"] == "NEGATIVE"
    assert found.probabilities["NEGATIVE"] == pytest.approx(expected["score"], abs=1e-5)
