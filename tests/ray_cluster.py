"""Run by test_ray.py: plays on a two-node cluster, then on private workers, and prints JSON."""

import json
import os
import tempfile
from contextlib import closing
from pathlib import Path

import toys
import xgame
from xgame_ray._cluster import private_environment
from xgame_ray._executor import Ray

DRIVER = int(os.environ.setdefault("DRIVER", str(os.getpid())))
NAMES = "topk-grad,leave-one-out,lime:samples=9,cheat:kind=length,toys:oracle"


def mortal():
    """A classifier that leaves its node's name. The first worker to make ten calls dies."""
    classifier, calls = toys.additive(), []

    def hook(*_):
        calls.append(1)
        if os.getpid() != DRIVER:
            import ray

            Path(f"node-{ray.get_runtime_context().get_node_id()}").touch()
            if len(calls) == 10 and not Path("killed").exists():
                Path("killed").touch()
                os.kill(os.getpid(), 9)

    classifier.model.register_forward_pre_hook(hook)
    return classifier


def played(**options):
    run = toys.play(toys.reviews(120), NAMES, "ray_cluster:mortal", batch_size=4, **options)
    return [toys.figures(run), list(run.documents())]


def refusal(*arguments, **options):
    try:
        toys.play(None, *arguments, **options)
    except xgame.XgameError as error:
        return str(error)


class Asking:
    """Work that tells how many GPUs its worker has. It may take one where Ray gives it one."""

    def __init__(self, takes_a_gpu):
        self._takes = takes_a_gpu

    @property
    def device(self):
        return "cuda:0" if self._takes and os.getpid() != DRIVER and self(None) else "cpu"

    def __call__(self, shard):
        import ray

        return len(ray.get_gpu_ids())


def gpus_given(work, address):
    with closing(Ray(address=address)) as executor:
        return list(executor.map(work, range(2)))


def main():
    found = {"alone": played(), "private": played(workers=1)}
    Path("killed").unlink()
    for path in Path().glob("node-*"):
        path.unlink()
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(private_environment(Path(home)))
        from ray.cluster_utils import Cluster

        cluster = Cluster()
        try:
            for gpus in (0, 1):  # Ray counts one that the model does not take, as on a Mac.
                cluster.add_node(num_cpus=1, num_gpus=gpus, include_dashboard=False)
            found["cluster"] = played(ray=cluster.address)
            found["gpus"] = [gpus_given(Asking(each), cluster.address) for each in (False, True)]
            found["object"] = refusal("topk-grad", toys.additive(), ray=cluster.address)
        finally:
            cluster.shutdown()
    found["nobody"] = refusal("topk-grad", "ray_cluster:mortal", ray="127.0.0.1:1")
    print(json.dumps(found))


if __name__ == "__main__":
    main()
