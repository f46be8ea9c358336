"""``xgame study serve`` as a process: killed, and behind a real HTTPS proxy."""

import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests

from conftest import ROOT
from studies import client, running, send, small_study
from xgame_study import score
from xgame_study._app import app
from xgame_study._store import Study


@pytest.fixture
def started():
    """Starts programs, and ends them after the test."""
    processes = []

    def start(*command):
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def server(started, *flags):
    """The process, and its crowd link."""
    process = started(sys.executable, "-m", "xgame", "study", "serve", "study", *flags)
    assert process.stdout.readline().startswith("Organiser: ")
    return process, process.stdout.readline().removeprefix("Crowd: ").strip()


def test_a_killed_server_loses_no_acknowledged_answer(started):
    made = small_study(readers=20)
    acknowledged, enough = {}, threading.Event()

    def answer(person):
        session = client()
        for position in range(10):
            label = (person + position) % 2
            try:
                response = send(base + made["participants"][person - 1], position, label, session)
            except requests.RequestException:
                return
            assert response.status_code == 303
            acknowledged[person, position] = label
            if len(acknowledged) >= 50:
                enough.set()

    process, crowd = server(started, "--port", "0")
    base = crowd.partition("/join")[0]
    assert base.startswith("http://127.0.0.1:")
    with ThreadPoolExecutor(20) as pool:
        waiting = pool.map(answer, range(1, 21))
        assert enough.wait(120)
        process.kill()
        list(waiting)
    assert 50 <= len(acknowledged) < 200
    assert acknowledged.items() <= Study("study").answers().items()
    assert 0 < score("study")["answers"] < 200
    with running(app(Study("study"))) as base, ThreadPoolExecutor(20) as pool:
        list(pool.map(answer, range(1, 21)))
    assert Study("study").answers() == acknowledged
    assert score("study")["answers"] == 200


class From(requests.adapters.HTTPAdapter):
    """Connects from another loopback address."""

    def __init__(self, address):
        self.address = address
        super().__init__()

    def init_poolmanager(self, *arguments, **options):
        super().init_poolmanager(*arguments, source_address=(self.address, 0), **options)


@pytest.mark.skipif(
    not (shutil.which("nginx") and shutil.which("openssl") and sys.platform == "linux"),
    reason="needs nginx and openssl on the PATH, and Linux's loopback addresses",
)
def test_behind_nginx_as_the_docs_configure_it(started):
    small_study(items=1)
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        inner, outer = a.getsockname()[1], b.getsockname()[1]
    signing = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    files = "-addext subjectAltName=IP:127.0.0.1 -keyout privkey.pem -out fullchain.pem"
    subprocess.run(f"{signing} {files}".split(), check=True, capture_output=True)
    (site,) = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs/study.md").read_text(), re.DOTALL)
    for printed, here in {
        "listen 443": f"listen 127.0.0.1:{outer}",
        "127.0.0.1:8000": f"127.0.0.1:{inner}",
        "/etc/ssl/study/": f"{Path.cwd()}/",
    }.items():
        assert printed in site
        site = site.replace(printed, here)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = "".join(f"{kind}_temp_path {Path.cwd()}/{kind};" for kind in kinds)
    # From 127.0.0.2 the proxy is as foreign to the server as one on another host.
    Path("nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {} "
        f"http {{ {scratch} proxy_bind 127.0.0.2; {site} }}"
    )
    base = f"https://127.0.0.1:{outer}"
    started("nginx", "-p", Path.cwd(), "-c", "nginx.conf", "-e", "stderr")
    _, crowd = server(started, "--port", str(inner), "--url", base, "--proxy", "127.0.0.2")

    def visitor(address):
        session = client()
        session.verify = "fullchain.pem"
        session.mount("https://", From(address))
        return session

    alice, noisy = visitor("127.0.0.3"), visitor("127.0.0.4")
    for _ in range(100):
        try:
            form = alice.get(crowd + "/?participant=alice")
            break
        except requests.ConnectionError:
            time.sleep(0.1)
    assert "Secure" in form.headers["Set-Cookie"]
    forged = ({"X-Forwarded-For": f"127.0.1.{n % 250}"} for n in range(1000))
    assert any(noisy.get(crowd, headers=each).status_code == 429 for each in forged)
    assert [alice.get(crowd).status_code for _ in range(20)] == [200] * 20
    link = alice.post(crowd, {"participant": "alice"}).url
    assert link.startswith(f"{base}/p/")
    assert "You have finished" in alice.post(link, {"position": 0, "label": 1}).text
    assert Study("study").answers() == {(3, 0): 1}
