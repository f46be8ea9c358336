"""What a default run spends outside the model, and how a run grows with its documents.

python benchmarks/overhead.py share DATA
python benchmarks/overhead.py growth 10000
python benchmarks/overhead.py attention MODEL DATA
"""

import logging
import os
import random
import resource
import tempfile
from collections.abc import Callable, Sequence
from time import perf_counter, process_time
from typing import Any

import click
import numpy as np

import xgame
from xgame_attention import diagnose


@click.group(help=__doc__)
@click.pass_context
def main(context: click.Context) -> None:
    logging.getLogger("xgame").setLevel(logging.ERROR)
    context.obj = os.environ["XGAME_CACHE"] = context.with_resource(tempfile.TemporaryDirectory())


@main.command()
@click.argument("data")
@click.option("--out", help="Keep the run here.")
@click.pass_obj
def share(folder: str, data: str, out: str | None) -> None:
    """The share of a default run that is not DistilBERT's passes. Start-up is left out."""
    from xgame._explain.job import ExplainJob
    from xgame_torch._backend import TorchBackend

    classifier, explaining, advising = xgame.load_classifier(None), [], []
    xgame.evaluate(classifier, limit=20, out=f"{folder}/start")
    explain, compare = ExplainJob.__call__, TorchBackend.speed_ups

    def timed(times: list[float], function: Callable[..., Any], *arguments: Any) -> Any:
        started = perf_counter()
        found = function(*arguments)
        times.append(perf_counter() - started)
        return found

    ExplainJob.__call__ = lambda work, shard: timed(
        explaining if any(each.needs for each in work.explainers) else [], explain, work, shard
    )
    TorchBackend.speed_ups = lambda *arguments: timed(advising, compare, *arguments)
    started = perf_counter()
    run = xgame.evaluate(classifier, data, out=out or f"{folder}/run")
    total = perf_counter() - started
    outside = total - sum(explaining) - sum(advising)
    click.echo(
        f"{run}\n\n{total:.1f} s, of which {outside:.1f} s ({outside / total:.1%}) outside the "
        f"model. Of the model's passes, {sum(advising):.1f} s went to timing bf16."
    )


class Lengths:
    """A classifier that costs nothing."""

    labels = ("short", "long")

    def predict(self, documents: Sequence[xgame.Document]) -> np.ndarray:
        longer = np.array([each.text.count("7") > 8 for each in documents], dtype=float)
        return np.stack([0.9 - 0.8 * longer, 0.1 + 0.8 * longer], axis=1)

    def fingerprint(self) -> str:
        return "1"


@main.command()
@click.argument("count", type=int)
@click.pass_obj
def growth(folder: str, count: int) -> None:
    """CPU time and peak memory of a whole run on made-up texts, with the cache and the report."""
    generator = random.Random(0)
    texts = [" ".join(f"w{generator.randrange(9999)}" for _ in range(20)) for _ in range(count)]

    def play(some: list[str], name: str) -> tuple[float, float]:
        options = {"layperson": "bow", "out": f"{folder}/{name}"}
        xgame.evaluate(Lengths(), some, "random:draws=1", **options)
        return process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    seconds, megabytes = -np.subtract(play(texts[:50], "start"), play(texts, "run"))
    click.echo(f"{count:,} documents: {seconds:.0f} s, {megabytes:,.0f} MB")


@main.command()
@click.argument("model")
@click.argument("data")
def attention(model: str, data: str) -> None:
    """The three experiments of `xgame attention`."""
    classifier, started, used = xgame.load_classifier(model), perf_counter(), process_time()
    found = diagnose(classifier, data)
    click.echo(
        f"{found}\n\n{perf_counter() - started:.0f} s, {process_time() - used:.0f} s of CPU."
    )


if __name__ == "__main__":
    main()
