"""Loading from a local server that imitates the Hub. One process tries all the cases."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import peft
import pytest
import torch
import transformers

import tiny

SCRIPT = """
import errno, json, os, sys
import huggingface_hub.file_download, transformers.modeling_utils
import xgame
from xgame_hf import EncoderDecoder

found = {"conversions": []}
transformers.modeling_utils.auto_conversion = lambda name, **_: found["conversions"].append(name)

def attempt(key, load):
    try:
        found[key] = load()
    except xgame.XgameError as error:
        found[key] = str(error)

def classes(key, name, **options):
    attempt(key, lambda: len(xgame.load_classifier(name, **options).labels))

def full(*_, **__):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

classes("tagger", "mock/tagger", task="classification")
for name in ("model", "pickled", "gated", "absent"):
    classes(name, f"mock/{name}")
classes("revision", "mock/model", revision="v2")
classes("subfolder", "mock/model", revision="v2", subfolder="best")
classes("no revision", "mock/model", revision="v3")
classes("no subfolder", "mock/model", subfolder="worst")
classes("adapter", "mock/adapter", revision="v2", subfolder="best")
place = {"revision": "v2", "subfolder": "best"}
classes("llm", "llm:mock/writer", labels="good,bad", **place)
options = xgame.ClassifierOptions(**place)
attempt("translator", lambda: EncoderDecoder.load("mock/writer", options, "").name)
huggingface_hub.file_download.http_get = full
classes("full", "mock/large")
found["environment"] = os.environ.get("DISABLE_SAFETENSORS_CONVERSION")
print(json.dumps(found))
"""


def publish(root):
    """Files under NAME/REVISION. The number of classes tells the classifiers apart."""
    places = {"model/main": 2, "model/v2": 3, "model/v2/best": 4, "large/main": 2}
    for place, count in places.items():
        tiny.save(root / place, *tiny.build("bert", num_labels=count))
    model, words = tiny.build("bert", num_labels=5)
    tiny.save(root / "pickled/main", model, words)
    (root / "pickled/main/model.safetensors").unlink()
    torch.save(model.state_dict(), root / "pickled/main/pytorch_model.bin")
    settings = peft.LoraConfig(task_type="SEQ_CLS", target_modules=["query"])
    adapted = peft.get_peft_model(model, settings)
    adapted.peft_config["default"].base_model_name_or_path = "mock/model"
    adapted.save_pretrained(root / "adapter/v2/best", save_embedding_layers=False)
    tiny.save(
        root / "tagger/main", *tiny.build("bert", transformers.AutoModelForTokenClassification)
    )
    tiny.save(root / "writer/v2/best", *tiny.build("t5", transformers.AutoModelForSeq2SeqLM))


def handler(root):
    def commit(revision):
        return hashlib.sha1(revision.encode()).hexdigest()

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            parts = self.path.partition("?")[0].strip("/").split("/")
            listing = parts[0] == "api"
            _, name, _, revision, *rest = [*parts[2 * listing :], "", "", "", ""]
            revision = {commit(each): each for each in ("main", "v2")}.get(revision, revision)
            folder = root / name / (revision or "main")
            file = folder.joinpath(*rest)
            if name == "gated":
                return self.answer(403, {"X-Error-Code": "GatedRepo"})
            if not name or not (root / name).is_dir():
                return self.answer(404, {"X-Error-Code": "RepoNotFound"})
            if not folder.is_dir():
                return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
            headers = {"X-Repo-Commit": commit(folder.name)}
            if listing and "tree" in parts:
                return self.answer(200, headers, b"[]")
            if listing:
                about = {"id": f"mock/{name}", "sha": commit(folder.name), "siblings": []}
                return self.answer(200, headers, json.dumps(about).encode())
            if not file.is_file():
                return self.answer(404, headers | {"X-Error-Code": "EntryNotFound"})
            body = file.read_bytes()
            return self.answer(200, headers | {"ETag": hashlib.sha1(body).hexdigest()}, body)

        def do_GET(self):
            self.do_HEAD()

        def answer(self, status, headers, body=b""):
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        def log_message(self, *_):
            pass

    return Hub


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    root = tmp_path_factory.mktemp("hub")
    publish(root)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler(root)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = {k: v for k, v in os.environ.items() if not k.startswith(("HF_", "DISABLE_"))}
        environment |= {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path_factory.mktemp("home")),
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }
        try:
            return json.loads(
                subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, cwd=root)
            )
        finally:
            server.shutdown()


def test_a_revision_and_a_subfolder_choose_the_model(found):
    keys = ("model", "revision", "subfolder", "adapter", "llm", "translator")
    assert [found[key] for key in keys] == [2, 3, 4, 5, 2, "mock/writer"]


def test_pickled_weights_load_and_nobody_is_asked_to_convert_them(found):
    assert (found["pickled"], found["conversions"], found["environment"]) == (5, [], None)


def test_each_cause_is_named(found):
    causes = {
        "gated": "it is gated",
        "full": "is full",
        "no revision": "no branch, tag or commit 'v3'",
        "no subfolder": "subfolder 'worst'",
        "tagger": "is a token classification model",
        "absent": "Check the spelling",
    }
    assert {key: found[key] for key, cause in causes.items() if cause not in str(found[key])} == {}
