"""What the tests of studies share: a small run, a server, and people who answer over HTTP."""

import json
import socket
import sqlite3
import threading
from contextlib import closing, contextmanager

import pytest
import requests
import uvicorn

from test_report import play
from toys import BAD, GOOD, Keywords
from xgame import Document
from xgame_study import create
from xgame_study._app import app
from xgame_study._store import Study

MARKUP = "<img src=x onerror=alert(1)>"


def ten_items(labels=("negative", "positive"), query=None, out="run"):
    """Text n holds the word wn. The even ones get the first label; gold differs on 0 and 1."""
    classifier = Keywords()
    classifier.labels = list(labels)
    documents = [
        Document(f"w{n} < {(BAD, GOOD)[n % 2][0]} secret", query, labels[(n + (n < 2)) % 2])
        for n in range(10)
    ]
    return play(documents, {"hidden-name": lambda w, _: [1, 1, 1, 0]}, classifier, k=3, out=out)


def small_study(labels=("negative", "positive"), query=None, **options):
    """Two places, each with the same items."""
    options = {"explainers": "hidden-name", "practice": 0} | options
    return create(ten_items(labels, query), "study", **options)


def trials(number, folder="study"):
    with Study(folder).opened() as stored:
        return stored.trials(stored.person(number).place)


def text_number(words):
    (number,) = [int(word[1:]) for word in words if word[0] == "w"]
    return number


def right(trial):
    return trial["demand"] if trial["kind"] == "check" else text_number(trial["words"]) % 2


def change_plan(edit):
    """Give the study what a run of toys cannot: ``edit`` changes its plan and each trial."""
    with closing(sqlite3.connect("study/study.sqlite")) as connection, connection:
        plan = json.loads(connection.execute("SELECT json FROM plan").fetchone()[0])
        for place, text in connection.execute("SELECT place, trials FROM places").fetchall():
            for trial in (own := json.loads(text)):
                edit(plan, trial)
            connection.execute(
                "UPDATE places SET trials = ? WHERE place = ?", [json.dumps(own), place]
            )
        connection.execute("UPDATE plan SET json = ?", [json.dumps(plan)])


def wait_minutes(minutes):
    """Move all that has happened into the past."""
    seconds = 60 * minutes
    with closing(sqlite3.connect("study/study.sqlite")) as connection, connection:
        connection.execute("UPDATE answers SET time = time - ?", [seconds])
        connection.execute(
            "UPDATE people SET joined = joined - ?, consented = consented - ?", [seconds] * 2
        )


@contextmanager
def running(application):
    """Serve on a free loopback port, in a thread, and yield the address."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(uvicorn.Config(application, log_config=None, lifespan="off"))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = server.force_exit = True
            thread.join()


@pytest.fixture
def serve(request):
    """Serves the study, through ``wrap`` if given, and returns its address."""

    def start(wrap=lambda inner: inner):
        context = running(wrap(app(Study("study"))))
        request.addfinalizer(lambda: context.__exit__(None, None, None))
        return context.__enter__()

    return start


def client():
    session = requests.Session()
    session.trust_env = False
    return session


def send(address, position, label, session=None):
    form = {"position": position, "label": label}
    return (session or client()).post(address, form, allow_redirects=False, timeout=30)
