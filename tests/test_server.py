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
from xgame import Document, Message, NoPrediction, UsageError, XgameError
from xgame_blackbox import _endpoint
from xgame_blackbox._replies import given_label
from xgame_laypeople._language import Server

KEY = "sk-not-a-real-key"


def item(piece, chance):
    if isinstance(piece, bytes):
        text = piece.decode(errors="backslashreplace")
        return {"token": text, "bytes": list(piece), "logprob": math.log(chance)}
    return {"token": piece, "logprob": math.log(chance)}


def token(chosen, chance=1.0, *others):
    """The others are pairs of a token and its probability."""
    listed = [item(*each) for each in [(chosen, chance), *others]]
    return listed[0] | {"top_logprobs": listed}


def reply(content, *tokens, finish="stop", **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish}
    return 200, {"choices": [choice | {"logprobs": {"content": tokens} if tokens else None}]}


def error(status, message, **more):
    return status, {"error": {"message": message, **more}}


def prompt_of(body):
    return body["messages"][0]["content"]


def keywords(body):
    negative, positive = Keywords().predict([Document(prompt_of(body))])[0]
    first, second = ("Pos", 0.8 * positive), ("neg", 0.8 * negative)
    text, rest = "Positive.", "itive"
    if negative > positive:
        first, second, text, rest = second, first, "negative", "ative"
    tokens = [token(*first, second, ("Well", 0.1)), token(rest)]
    return reply(text, *tokens * bool(body.get("logprobs")))


class Handler(BaseHTTPRequestHandler):
    """Answers with the next of ``failures``, else by the ``rule``, else as `Keywords` would."""

    def do_POST(self):
        mock = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with mock.lock:
            mock.requests.append(body)
            mock.keys.add(self.headers["Authorization"])
            failure = mock.failures.pop(0) if mock.failures else None
        if mock.barrier and len(mock.requests) > 1:
            mock.barrier.wait(10)
        status, said, *wait = failure or mock.rule(body) or keywords(body)
        payload = json.dumps(said).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(payload)))
        for each in wait:
            self.send_header("Retry-After", each)
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *arguments):
        pass


class Clock:
    """Notes the waits, and does not sleep."""

    def __init__(self, waits):
        self.sleep, self.time = waits.append, time.time


@pytest.fixture
def mock(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(ThreadingHTTPServer, "request_queue_size", 32)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.requests, mock.failures, mock.keys, mock.waits = [], [], set(), []
        mock.rule, mock.barrier, mock.lock = lambda body: None, None, threading.Lock()
        url = f"http://127.0.0.1:{mock.server_port}/v1"
        mock.options = {"labels": Keywords.labels, "base_url": url}
        monkeypatch.setattr("urllib3.util.retry.time", Clock(mock.waits))
        threading.Thread(target=mock.serve_forever, args=(0.01,), daemon=True).start()
        yield mock
        mock.shutdown()


def explain(mock, text="a good film", **options):
    return xgame.explain("openai:mock", text, **mock.options | options)[0]


def load(mock, **options):
    return xgame.load_classifier("openai:mock", **mock.options | options)


def predict(mock, *texts, **options):
    return load(mock, **options).predict([Document(text) for text in texts])


def row_for(mock, response, labels="negative,positive"):
    mock.rule = lambda body: response
    return predict(mock, "a film", labels=labels)[0]


GOOD = pytest.approx(Keywords().predict([Document("good")])[0])


def test_log_probabilities_give_exact_scores(mock):
    np.testing.assert_allclose(scores(explain(mock)), [0, 2, 0], atol=1e-6)
    assert mock.keys == {f"Bearer {KEY}"}


def test_rate_limits_are_retried_with_back_off(mock):
    mock.failures = [(429, "slow down")] * 4 + [(503, "busy")]
    assert explain(mock).message == ["good"]
    assert len(mock.requests) == 5 + 4
    assert mock.waits == sorted(mock.waits)
    assert mock.waits[-1] >= 8
    mock.failures = [(429, "slow down")] * (_endpoint.RETRY.total + 1)
    with pytest.raises(XgameError, match="--concurrency"):
        explain(mock)


def test_requests_run_side_by_side(mock):
    mock.barrier = threading.Barrier(3)
    assert explain(mock, concurrency=3).message == ["good"]
    assert not mock.barrier.broken


def test_replies_without_log_probabilities(mock, caplog):
    mock.rule = lambda body: "logprobs" in body and error(400, "Logprobs is not enabled")
    found = explain(mock, "a bad film")
    assert found.probabilities["negative"] == pytest.approx(1)
    assert found.message == ["bad"]
    assert caplog.text.count("gives no log-probabilities") == 1


@pytest.mark.parametrize("status", [520, 524, 529])
def test_overloaded_servers_are_retried(mock, status):
    mock.failures = [error(status, "overloaded")] * 2
    assert predict(mock, "good") == [GOOD]
    mock.rule = lambda body: error(status, "overloaded")
    with pytest.raises(XgameError, match=f"status {status}: overloaded.*the server's"):
        predict(mock, "good")


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (error(429, "You exceeded your quota", code="insufficient_quota"), "no credit left"),
        ((*error(429, "Daily limit"), "86400"), "Daily limit.*wait 1,440 minutes"),
        ((*error(503, "Down"), "Fri, 01 Jan 2100 00:00:00 GMT"), "asks to wait"),
    ],
)
def test_what_waiting_cannot_mend_stops_at_once(mock, response, cause):
    mock.rule = lambda body: response
    with pytest.raises(XgameError, match=cause) as caught:
        predict(mock, "good", "bad")
    assert "--concurrency" not in str(caught.value)
    assert (len(mock.requests), mock.waits) == (1, [])


def test_a_short_wait_is_announced(mock, caplog, monkeypatch):
    monkeypatch.setattr(_endpoint._Retry, "_announced_until", 0.0)
    mock.failures = [(*error(429, "slow down"), wait) for wait in ("30", "1.5", "soon")]
    assert predict(mock, "good") == [GOOD]
    assert mock.waits[:2] == [30, 1.5]
    assert "Waiting 30 s, as the server asks" in caplog.text


def reasoning_model(body):
    if "max_tokens" in body:
        return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.")
    if "temperature" in body:
        return error(400, "Unsupported value: 'Temperature' does not support 0 with this model.")
    if "logprobs" in body:
        return error(403, "You are not allowed to request logprobs from this model")
    if body["max_completion_tokens"] < 100:
        return error(400, "Could not finish the message because max_tokens was reached.")
    return None


def test_a_reasoning_model_works_with_a_higher_limit(mock, caplog):
    mock.rule = reasoning_model
    assert "--max-tokens" in predict(mock, "good")[0].reason
    assert predict(mock, "good", "bad", max_tokens=500) == [[0, 1], [1, 0]]
    assert mock.requests[-1].keys() == {"model", "messages", "max_completion_tokens"}
    assert "may vary by chance" in caplog.text


def test_only_the_field_that_is_refused_changes(mock):
    def rule(body):
        if body["top_logprobs"] > 5:
            return error(400, "Requested sample logprobs of 20, but max allowed: 5")
        return "temperature" in body and (422, {"msg": "bad temperature", "input": body})

    mock.rule = rule
    assert predict(mock, "good") == [GOOD]


def test_request_fields_are_sent_and_replace_the_defaults(mock):
    fields = {"reasoning_effort": "low", "temperature": None, "max_completion_tokens": 9}
    predict(mock, "good", request_fields=fields | {"logprobs": None})
    sent = {name: value for name, value in mock.requests[0].items() if name != "messages"}
    assert sent == {"model": "mock", "reasoning_effort": "low", "max_completion_tokens": 9}
    with pytest.raises(UsageError, match="Keep one"):
        load(mock, request_fields=fields, max_tokens=5)
    with pytest.raises(UsageError, match="cannot set 'stream'"):
        load(mock, request_fields={"stream": True})


def test_the_limit_and_the_fields_tell_runs_apart(mock):
    data, options = reviews(20, length=2), {"out": True, **mock.options}
    for more in ({}, {"max_tokens": 99}, {"request_fields": '{"seed": 1}'}):
        mock.requests.clear()
        play(data, classifier="openai:mock", **options | more)
        assert len(mock.requests) >= len(set(data))
    assert len(list(Path("xgame-runs").glob("*/run.json"))) == 3


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        (error(400, "filtered for its temperature and logprobs"), "400: filtered"),
        (error(400, "'max_tokens' or 'max_completion_tokens' is too large"), "too large"),
        (error(403, "flagged"), "flagged"),
        ((413, "<html>"), "status 413"),
        (error(422, "too long"), "too long"),
        (error(429, "Request too large for gpt-4o on tokens per min"), "too large"),
        (error(500, "too long", type="exceed_context_size_error"), "too long"),
        (reply(None, refusal="Nothing positive to say."), "refused"),
        (reply([{"type": "refusal", "refusal": "Sorry."}]), "refused"),
        (reply("positive", finish="content_filter"), "content_filter"),
        ((200, {"choices": [{"finish_reason": "SAFETY"}]}), "SAFETY"),
        ((200, {"choices": []}), "withheld"),
    ],
)
def test_one_refused_text_is_no_prediction(mock, response, reason):
    mock.rule = lambda body: "secret" in prompt_of(body) and response
    first, good, last = predict(mock, "secret", "good", "a secret")
    assert first == last
    assert reason in first.reason
    assert good == GOOD
    assert {(b["temperature"], b["max_tokens"], b["logprobs"]) for b in mock.requests} == {
        (0, 24, True)
    }
    assert not mock.waits


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (error(404, "no such model"), "no such model.*model's name"),
        (error(400, "Unrecognized argument: colour"), "colour.*--request-fields"),
        (error(400, "max_tokens is too large"), "too large.*--max-tokens"),
        (error(400, "Logprobs and temperature are gone"), "are gone"),
        ((400, [{"error": {"message": "API key not valid"}}]), "400: API key.*OPENAI_API_KEY"),
        (error(200, "upstream failed"), "upstream failed"),
        ((200, "<html>"), "--base-url"),
    ],
)
@pytest.mark.parametrize("midway", [False, True])
def test_a_refused_request_ends_the_run(mock, response, cause, midway):
    model = load(mock)
    model.predict([Document("good")] * midway)
    mock.rule = lambda body: response
    with pytest.raises(XgameError, match=cause):
        model.predict([Document("good"), Document("bad")])


def test_a_field_of_the_users_is_never_dropped(mock):
    mock.rule = lambda body: "temperature" in body and error(400, "temperature is not supported")
    with pytest.raises(XgameError, match="temperature is not supported"):
        predict(mock, "good", request_fields={"temperature": 0})


@pytest.mark.parametrize(
    "response",
    [
        reply(None, token("positive"), finish="length"),
        reply("", token("positive"), reasoning_content="positive", finish="length"),
        reply(None, reasoning="positive"),
        reply("<think>\nPositive.", finish="length"),
        reply("<think>\nPositive."),
        reply("<think>positive</think>"),
        reply("Okay, this seems positive. But wait", finish="length"),
        reply("Positive words are", finish="length"),
        reply("<|channel|>analysis<|message|>positive<|end|>"),
        reply("analysisIt is positive."),
        reply([{"type": "thinking", "thinking": [{"type": "text", "text": "positive"}]}]),
    ],
)
def test_reasoning_is_no_answer(mock, response):
    assert "--max-tokens" in row_for(mock, response).reason


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("<think>", "</think>\n\n"),
        ("", "</think>"),
        ("[THINK]", "[/THINK]"),
        ("<thought>", "</thought>"),
        ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
        ("analysis", "assistantfinal"),
    ],
)
@pytest.mark.parametrize("apart", [False, True])
def test_the_answer_after_reasoning_is_scored(mock, before, after, apart):
    tokens = [
        token(before),
        token("Positive"),
        token(" or "),
        token("negative", 0.99),
        token(after),
    ]
    tokens += [token("negative", 0.6, ("positive", 0.2)), token("<|im_end|>")]
    content = "negative" if apart else f"{before}Positive or negative{after}negative"
    assert row_for(mock, reply(content, *tokens)) == pytest.approx([0.75, 0.25])


def test_content_in_parts(mock):
    parts = [{"type": "thinking", "thinking": "negative"}, {"type": "text", "text": "posi"}]
    assert row_for(mock, reply([*parts, {"type": "text", "text": "tive"}])) == [0, 1]


def test_a_reply_that_names_no_label_is_no_prediction(mock):
    tokens = [token("I", 0.99, ("relevant", 1e-6)), token(" cannot help with that")]
    row = row_for(mock, reply("I cannot help with that", *tokens), "relevant,irrelevant")
    assert row == NoPrediction("the reply names no one label ('I cannot help with that')")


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
    ("answer", "labels", "expected"),
    [
        ("I can't help with that. Let's keep things positive!", "negative,positive", None),
        ("Sorry. Please provide a relevant text.", "relevant,irrelevant", None),
        ("Toxic: No", "toxic,clean", None),
        ('{"toxic": false}', "toxic,clean", None),
        ("There is nothing toxic here.", "toxic,clean", None),
        ("Positive does not fit this text.", "negative,positive", None),
        ("**Spam**", "spam,not spam,ham", "spam"),
        ("Not spam.", "spam,not spam,ham", "not spam"),
        ("ham, not spam", "spam,ham", "ham"),
        ("Ham. Spam would have a link.", "spam,ham", "ham"),
        ("The label is ham", "spam,ham", "ham"),
        ('{"label": "ham"}', "spam,ham", "ham"),
        ("It is not spam but ham", "spam,ham", "ham"),
        ("It is either ham or spam", "spam,ham", None),
        ("Ham or spam? Hard to say.", "spam,ham", None),
        ("ham: 0.2\nspam: 0.8", "spam,ham", None),
        ("This isn't ham", "spam,ham", None),
        ("I cannot tell whether this is spam.", "spam,ham", None),
        ("hammer", "spam,ham", None),
        ("spam-free", "spam,ham", None),
        ("not_spam", "spam,ham", None),
        ("irrelevant", "relevant,other", None),
        ("Irrelevant", "relevant,irrelevant", "irrelevant"),
        ("I have no idea", "yes,no", None),
        ("No, it is not.", "yes,no", "no"),
        ("0.5", "0,1", None),
        ("1. Read the text", "0,1", None),
        ("-1", "1,-1", "-1"),
        ("ไม่ดี", "ดี,แย่", None),
        ("ดี", "ดี,แย่", "ดี"),
    ],
)
def test_reading_an_answer(answer, labels, expected):
    found = given_label(answer, labels.split(","))
    assert (found and labels.split(",")[found.label]) == expected


def test_a_reply_that_is_cut_off_after_its_answer(mock):
    assert row_for(mock, reply("Positive. The text is", finish="length")) == [0, 1]
    assert row_for(mock, reply("Yes, the text is", finish="length"), "no,yes") == [0, 1]
    assert "cut off" in row_for(mock, reply("good", finish="length"), "good,good enough").reason


MINUS, PLUS, FACE = (character.encode() for character in "负正面")


@pytest.mark.parametrize(
    ("labels", "content", "tokens", "masses"),
    [
        (
            "very good,very bad,fine",
            "Label: very good",
            [
                token("Label: ", 0.9, ("fine", 0.1)),
                token("very", 0.8, ("fine", 0.2)),
                token(" good", 0.75, (" bad", 0.25)),
            ],
            [0.6, 0.2, 0.2],
        ),
        ("very good,very bad,fine", "fine", [token("fine", 0.6, ("very", 0.4))], [0.2, 0.2, 0.6]),
        (
            "good,good enough,bad",
            "good.",
            [token("good", 0.8, ("bad", 0.2)), token(".", 0.75, (" enough", 0.25))],
            [0.6, 0.2, 0.2],
        ),
        ("no,yes", "yes", [token("yes", 0.9, ("maybe", 0.01))], [0.01, 0.9]),
        (
            "relevant,irrelevant",
            "relevant",
            [token("relevant", 0.5, ("I", 0.3), ("ir", 0.1))],
            [0.5, 0.1],
        ),
        ("-,+", "+", [token("+", 0.7, (" -", 0.3))], [0.3, 0.7]),
        (
            "负面,正面",
            "负面",
            [token(MINUS[:2], 0.7, (PLUS, 0.2), (PLUS[:1], 0.1)), token(MINUS[2:]), token(FACE)],
            [0.7, 0.3],
        ),
        (
            "👍,👎",
            "👎",
            [token("👎".encode()[:3], 0.9), token(b"\x8e", 0.6, (b"\x8d", 0.4))],
            [0.4, 0.6],
        ),
        ("да,нет", "Нет", [token("Н", 0.6, ("Да", 0.3), ("не", 0.1)), token("ет")], [0.3, 0.7]),
    ],
)
def test_the_labels_shares(mock, labels, content, tokens, masses):
    row = row_for(mock, reply(content, *tokens), labels)
    assert row == pytest.approx(np.divide(masses, sum(masses)))


@pytest.mark.parametrize(
    "tokens",
    [
        [token("\ufffd", 0.7, ("正", 0.3)), token("\ufffd"), token("面")],
        [token("\\xe8\\xb4", 0.7, ("正", 0.3)), token("\\x9f"), token("面")],
        [token("", 0.7, ("正", 0.3)), token("负"), token("面")],
        [token("负", 0.7, ("\ufffd", 0.3)), token("面")],
        [token("负面", 1e-5, ("正面", 1e-4), ("Sorry", 0.99))],
        [token("负面", 0.6, ("正面", 0.4)), token("</think>")],
    ],
)
def test_log_probabilities_that_cannot_be_matched_are_not_used(mock, caplog, tokens):
    assert row_for(mock, reply("负面", *tokens), "负面,正面") == [1, 0]
    assert "cannot be matched" in caplog.text


@pytest.mark.download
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
    asked = [prompt_of(body) for body in mock.requests]
    assert len(asked) == len(set(asked))


def fitted_layperson(mock, words, **options):
    layperson = Server("m", base_url=mock.options["base_url"], **options)
    return layperson.fit([Message((word,)) for word in words], [], Keywords.labels)


def test_a_layperson_without_an_answer_guesses_at_random_and_says_so(mock, caplog):
    mock.rule = lambda body: "secret" in prompt_of(body) and reply("I cannot say.")
    layperson = fitted_layperson(mock, ["secret", *(f"word{i}" for i in range(60))])
    assert layperson.predict([Message(("good",)), Message(("bad",))]) == ["positive", "negative"]
    assert not caplog.text
    unanswered = [Message(("secret", str(i))) for i in range(40)]
    assert set(layperson.predict(unanswered[:10])) == set(Keywords.labels)
    assert "got a random label" in caplog.text
    with pytest.raises(XgameError, match="no answer to 41 of 103 messages.*I cannot say"):
        layperson.predict(unanswered)


def test_a_reasoning_model_as_the_layperson(mock):
    mock.rule = reasoning_model
    with pytest.raises(XgameError, match="raise :max_tokens="):
        fitted_layperson(mock, ["film"])
    options = f'base_url={mock.options["base_url"]}:max_tokens=500:request_fields={{"seed": 1}}'
    assert play(reviews(20), layperson=f"openai:m:{options}").results[0]["csr"] == 1
    assert mock.requests[-1]["seed"] == 1


def test_a_layperson_keeps_the_answer_that_it_gives_to_all_random_words(mock):
    mock.rule = lambda body: keywords(body | {"logprobs": False})
    layperson = fitted_layperson(mock, ["a", "the", "film"])
    assert layperson.predict([Message(("good",)), Message(("bad",))]) == ["positive", "negative"]


def test_a_run_names_and_skips_a_refused_text(mock):
    data = reviews(20, length=2)
    mock.rule = lambda body: "secret" in prompt_of(body) and error(400, "filtered")
    run = play(["a secret film", *data], "leave-one-out", "openai:mock", **mock.options)
    assert sorted(each["text"] for each in run.documents()) == sorted(data)
    notices = " ".join(run.to_dict()["notices"])
    assert "a secret film" in notices
    assert "status 400: filtered" in notices
    mock.rule = lambda body: reply(None, reasoning_content="positive", finish="length")
    with pytest.raises(XgameError, match="--max-tokens"):
        play(data, classifier="openai:mock", **mock.options)
