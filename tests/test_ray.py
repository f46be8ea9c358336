import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from conftest import ROOT

OWN_NETWORK = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def test_workers_and_a_two_node_cluster_equal_one_process_though_a_worker_is_killed():
    apart = shutil.which("unshare") and not subprocess.run([*OWN_NETWORK, "true"]).returncode
    command = [*(OWN_NETWORK if apart else ()), sys.executable, ROOT / "tests/ray_cluster.py"]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=500)
    assert done.returncode == 0, done.stderr[-3000:]
    found = json.loads(done.stdout.splitlines()[-1])
    assert found["cluster"] == found["private"] == found["alone"]
    assert Path("killed").exists()
    assert len(list(Path().glob("node-*"))) == 2
    assert "as a spec" in found["object"]
    assert "Cannot use Ray at 127.0.0.1:1" in found["nobody"]
