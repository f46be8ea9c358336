"""What each way of making a pass cheaper gains, in CPU time on one thread.

python benchmarks/passes.py DATA
"""

import logging
from collections.abc import Callable, Sequence
from time import process_time

import click
import torch

import xgame
from xgame._explain.explainers import parse_explainer
from xgame._explain.runtime import Runtime
from xgame._model.loading import load_model
from xgame._model.model import BatchedModel


def timer(
    model: BatchedModel, documents: Sequence[xgame.Document], explainer: str
) -> Callable[..., float]:
    runtime, inputs = Runtime(model, [5], 0), model.prepare(documents)

    def seconds(repeats: int = 2) -> float:
        times = []
        for _ in range(repeats):
            started = process_time()
            runtime.explain([parse_explainer(explainer)], inputs)
            times.append(process_time() - started)
        return min(times)

    return seconds


def gain(title: str, seconds: Callable[[], float], owner: object, name: str, off: object) -> None:
    on, kept = seconds(), getattr(owner, name)
    setattr(owner, name, off)
    print(f"{title}: {seconds() / on:.2f} times as fast", flush=True)
    setattr(owner, name, kept)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True))
def main(data: str) -> None:
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)
    *_, split = xgame.read_data(data, limit=64).splits.values()
    model = load_model(None, xgame.ClassifierOptions())
    seconds = timer(model, split.documents, "topk-grad")
    gain("Batches of one length", seconds, model, "spares_padding", False)

    plain = seconds()
    for layer in model.source.core.base_model.transformer.layer:
        layer.compile(dynamic=True)
    first, later = seconds(1), seconds()
    print(f"torch.compile: {plain / later:.2f} times as fast, after {first - later:.0f} s")

    options = xgame.ClassifierOptions(labels=["negative", "positive"])
    model = load_model("llm:HuggingFaceTB/SmolLM2-135M-Instruct", options)
    seconds = timer(model, split.documents[:2], "leave-one-out")
    gain("A shared prompt", seconds, model.source, "_shares_start", False)


if __name__ == "__main__":
    main()
