"""The openai: classifier, against a mock and against ``transformers serve``, both on loopback."""

import json
import math
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

import xgame
from toys import Keywords, play, reviews, scores
from xgame import Document, XgameError
from xgame_blackbox import _server
from xgame_blackbox._replies import first_label, from_log_probabilities

KEY = "sk-not-a-real-key"


def token(chosen, **chances):
    listed = [{"token": text, "logprob": math.log(p)} for text, p in chances.items()]
    return {"token": chosen, "logprob": math.log(chances[chosen]), "top_logprobs": listed}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        mock = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with mock.lock:
            mock.requests.append(body)
            mock.keys.add(self.headers["Authorization"])
            status, said = mock.failures.pop(0) if mock.failures else (200, None)
        if mock.barrier and len(mock.requests) > 1:
            mock.barrier.wait(10)
        negative, positive = Keywords().predict([Document(body["messages"][0]["content"])])[0]
        chosen = "Pos" if positive > negative else "neg"
        choice = {
            "message": {"content": mock.reply or {"Pos": "Positive."}.get(chosen, "negative")}
        }
        if mock.logprobs and body.get("logprobs"):
            first = token(chosen, Pos=0.8 * positive, neg=0.8 * negative, Well=0.1)
            rest = {"Pos": "itive", "neg": "ative"}[chosen]
            choice["logprobs"] = {"content": [first, token(rest, **{rest: 1})]}
        payload = json.dumps({"error": said} if said else {"choices": [choice]}).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def mock(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(ThreadingHTTPServer, "request_queue_size", 32)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.requests, mock.failures, mock.keys, mock.waits = [], [], set(), []
        mock.logprobs, mock.reply, mock.barrier, mock.lock = True, None, None, threading.Lock()
        url = f"http://127.0.0.1:{mock.server_port}/v1"
        mock.options = {"labels": Keywords.labels, "base_url": url}
        monkeypatch.setattr(
            "urllib3.util.Retry.sleep",
            lambda self, _=None: mock.waits.append(self.get_backoff_time()),
        )
        threading.Thread(target=mock.serve_forever, args=(0.01,), daemon=True).start()
        yield mock
        mock.shutdown()


def explain(mock, text="a good film", **options):
    return xgame.explain("openai:mock", text, **mock.options | options)[0]


def test_log_probabilities_give_exact_scores(mock):
    np.testing.assert_allclose(scores(explain(mock)), [0, 2, 0], atol=1e-6)
    assert mock.keys == {f"Bearer {KEY}"}


def test_rate_limits_are_retried_with_back_off(mock):
    mock.failures = [(429, "slow down")] * 4 + [(503, "busy")]
    assert explain(mock).message == ["good"]
    assert len(mock.requests) == 5 + 4
    assert mock.waits == sorted(mock.waits)
    assert mock.waits[-1] >= 8
    mock.failures = [(429, "slow down")] * (_server.RETRY.total + 1)
    with pytest.raises(XgameError, match="--concurrency"):
        explain(mock)


def test_requests_run_side_by_side(mock):
    mock.barrier = threading.Barrier(3)
    assert explain(mock, concurrency=3).message == ["good"]
    assert not mock.barrier.broken


def test_replies_without_log_probabilities(mock, caplog):
    mock.failures = [(400, "logprobs is not supported")]
    found = explain(mock, "a bad film")
    assert found.probabilities["negative"] == pytest.approx(1)
    assert found.message == ["bad"]
    assert caplog.text.count("gives no log-probabilities") == 1


def test_replies_that_name_no_label_are_not_guessed_at(mock):
    mock.logprobs, mock.reply = False, "I cannot say."
    with pytest.raises(XgameError, match="name no one label, such as 'I cannot say.'"):
        explain(mock)


def test_the_key_is_never_stored_or_shown(mock):
    run = play(reviews(20, length=2), "leave-one-out", "openai:mock", out="run", **mock.options)
    assert KEY not in Path("run/run.json").read_text() + str(list(run.documents()))
    mock.failures = [(401, f"Incorrect key {KEY}")]
    with pytest.raises(XgameError, match="OPENAI_API_KEY") as caught:
        explain(mock)
    assert KEY not in str(caught.value)


def test_no_server_and_no_address(mock, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    with pytest.raises(XgameError, match="needs the server's address"):
        explain(mock, base_url=None)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(XgameError, match="No answer from"):
            explain(mock, base_url=f"http://127.0.0.1:{silent.getsockname()[1]}")


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("**Spam**", 0),
        ("Not spam.", 1),
        ("ham, not spam", 2),
        ("The label is ham", 2),
        ("It is either ham or spam", None),
        ("This isn't ham", None),
        ("hammer", None),
    ],
)
def test_reading_a_reply(reply, expected):
    found = first_label(reply, ["spam", "not spam", "ham"])
    assert (found and found[0]) == expected


def test_labels_that_start_alike_are_followed_until_they_part():
    reply = [
        token("Label: ", **{"Label: ": 0.9, "fine": 0.1}),
        token("very", very=0.8, fine=0.2),
        token(" good", **{" good": 0.75, " bad": 0.25}),
    ]
    found = from_log_probabilities(reply, ["very good", "very bad", "fine"])
    assert found == pytest.approx([0.6, 0.2, 0.2])


def test_a_label_that_is_not_listed_gets_at_most_the_least_listed():
    found = from_log_probabilities([token("yes", yes=0.9, maybe=0.01)], ["no", "yes"])
    assert found == pytest.approx([0.01 / 0.91, 0.9 / 0.91])


def test_against_transformers_serve(monkeypatch, caplog):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    texts = ["France", "Italy"]
    options = {"labels": "Rome,Paris", "prompt": "What is the capital of {text}? Be brief."}
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", "--host", "127.0.0.1"]
    command += ["--port", str(port), "--device", "cpu", "--dtype", "float32"]
    with (
        open("serve.log", "w") as log,
        subprocess.Popen(command, stdout=log, stderr=log) as process,
    ):
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if process.poll() is not None or not probe.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.2)
            assert process.poll() is None, Path("serve.log").read_text()
            url = f"http://127.0.0.1:{port}/v1"
            found = xgame.explain(f"openai:{model}", texts, "random", base_url=url, **options)
        finally:
            process.kill()
    assert [each.prediction for each in found] == ["Paris", "Rome"]
    assert "gives no log-probabilities" in caplog.text


def test_a_server_as_the_layperson(mock):
    layperson = f"openai:m:base_url={mock.options['base_url']}"
    run = play(reviews(20), layperson=layperson)
    assert run.results[0]["csr"] == run.results[0]["neutral_csr"] == 1
    assert run.to_dict()["model_labelled"]
    assert "model-labelled" in repr(run)
    asked = [body["messages"][0]["content"] for body in mock.requests]
    assert len(asked) == len(set(asked))
