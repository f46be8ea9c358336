"""Run by test_ray.py: plays on a private worker, then on a two-node cluster, and prints JSON.

Only the private worker gets a torch model, since each worker takes seconds to import torch.
"""

import json
import os
import tempfile
from contextlib import closing
from itertools import count
from pathlib import Path

import xgame
from xgame_ray._cluster import private_environment
from xgame_ray._executor import Ray

DRIVER = int(os.environ.setdefault("DRIVER", str(os.getpid())))
WHITE_BOX = "topk-grad,lime:samples=9,cheat:kind=length,toys:oracle", "ray_cluster:additive"
BLACK_BOX = "leave-one-out,input-reduction,ray_cluster:Seeded", "ray_cluster:mortal"
CALLS = count(1)


def additive():
    import toys

    return toys.additive()


def mortal(texts):
    """A classifier that leaves its node's name. The first worker to make ten calls dies."""
    if os.getpid() != DRIVER:
        import ray

        Path(f"node-{ray.get_runtime_context().get_node_id()}").touch()
        if next(CALLS) == 10 and not Path("killed").exists():
            Path("killed").touch()
            os.kill(os.getpid(), 9)
    return [(1 + len(text) % 8) / 9 for text in texts]


class Seeded:
    def explain(self, batch):
        pairs = zip(batch.generators, batch.words, strict=True)
        return [generator.random(len(words)) for generator, words in pairs]


def played(size, names, model, **options):
    import toys

    run = toys.play(toys.reviews(size), names, model, batch_size=4, cache=False, **options)
    return [toys.figures(run), list(run.documents())]


def refusal(*arguments, **options):
    try:
        played(20, *arguments, **options)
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
    import toys

    found = {"private": [played(24, *WHITE_BOX), played(24, *WHITE_BOX, workers=1)]}
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(private_environment(Path(home)))
        from ray.cluster_utils import Cluster

        cluster = Cluster()
        try:
            for gpus in (0, 1):  # Ray counts one that the model does not take, as on a Mac.
                cluster.add_node(num_cpus=1, num_gpus=gpus, include_dashboard=False)
            found["cluster"] = [played(120, *BLACK_BOX, ray=at) for at in (None, cluster.address)]
            found["gpus"] = [gpus_given(Asking(each), cluster.address) for each in (False, True)]
            found["object"] = refusal("topk-grad", toys.additive(), ray=cluster.address)
        finally:
            cluster.shutdown()
    found["nobody"] = refusal(*BLACK_BOX, ray="127.0.0.1:1")
    print(json.dumps(found))


if __name__ == "__main__":
    main()
