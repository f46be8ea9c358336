import json
import ntpath
import os
import posixpath
import shutil
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from conftest import ROOT
from xgame import UsageError
from xgame_ray._cluster import private_environment
from xgame_ray._executor import Ray

OWN_NETWORK = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def test_workers_and_a_two_node_cluster_equal_one_process_though_a_worker_is_killed():
    apart = shutil.which("unshare") and not subprocess.run([*OWN_NETWORK, "true"]).returncode
    command = [*(OWN_NETWORK if apart else ()), sys.executable, ROOT / "tests/ray_cluster.py"]
    paths = filter(None, [str(ROOT / "tests"), os.environ.get("PYTHONPATH")])
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=500)
    assert done.returncode == 0, done.stderr[-3000:]
    found = json.loads(done.stdout.splitlines()[-1])
    for alone, shared in (found["private"], found["cluster"]):
        assert shared == alone
    assert Path("killed").exists()
    assert len(list(Path().glob("node-*"))) == 2
    assert found["gpus"] == [[0, 0], [1, 1]]
    assert "as a spec" in found["object"]
    assert "Cannot use Ray at 127.0.0.1:1" in found["nobody"]


@pytest.mark.parametrize("paths", [posixpath, ntpath])
def test_ray_would_find_its_configuration_on_each_system(paths, tmp_path, monkeypatch):
    for name, value in private_environment(tmp_path).items():
        monkeypatch.setenv(name, value)
    assert Path(paths.expanduser("~/ray_bootstrap_config.yaml")).read_text() == "{}"


@pytest.mark.parametrize(("device", "workers"), [("cpu", 8), (None, 8), ("mps:0", 1)])
def test_local_workers_follow_the_model_where_ray_counts_a_gpu(device, workers, monkeypatch):
    ray = MagicMock()
    ray.cluster_resources.return_value = resources = {"CPU": 16, "GPU": 1}
    ray.nodes.return_value = [{"Alive": True, "Resources": resources}]
    monkeypatch.setattr("xgame_ray._executor.connected", lambda *_: nullcontext(ray))
    monkeypatch.setattr("torch.cuda.is_initialized", lambda: False)
    list(Ray(workers=8).map(SimpleNamespace(device=device), []))
    options = ray.remote.return_value.options
    options.assert_called_once_with(num_cpus=1 + (workers > 1), num_gpus=int(workers == 1))
    assert options.return_value.remote.call_count == workers
    with pytest.raises(UsageError, match="CUDA_VISIBLE_DEVICES"):
        list(Ray(workers=8).map(SimpleNamespace(device="cuda:1"), []))
