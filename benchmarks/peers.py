"""One tool's cost for each method, in units of a plain forward pass F, as a line of JSON.

    python benchmarks/peers.py TOOL TEXTS.json [METHOD]...

speed.py runs it, in each tool's own environment. Times are CPU seconds on one thread, so other
work on the machine hardly bears on them. Memory is the peak above what the loaded model takes.
"""

import json
import logging
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
STEPS = 20

Methods = dict[str, Callable[[], object]]


def seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def batches(tokenizer: Any, texts: list[str], size: int) -> list[Any]:
    ordered = sorted(texts, key=lambda text: len(tokenizer(text)["input_ids"]))
    options = {"padding": True, "truncation": True, "return_tensors": "pt"}
    return [tokenizer(ordered[i : i + size], **options) for i in range(0, len(texts), size)]


def forward_pass(model: Any, tokenizer: Any, texts: list[str]) -> float:
    """F: length-sorted, in fp32, at the best batch size."""
    times = []
    with torch.inference_mode():
        for size in {min(size, len(texts)) for size in (1, 4, 8, 16, 32)}:
            ready = batches(tokenizer, texts, size)
            times += [seconds(lambda r=ready: [model(**each) for each in r]) for _ in range(2)]
    return min(times)


def xgame_methods(model: Any, tokenizer: Any, texts: list[str], precision: str = "fp32") -> Methods:
    import xgame

    classifier = xgame.load_classifier((model, tokenizer))
    names = {
        "gradient": "topk-grad",
        "one-pass": None,
        "leave-one-out": "leave-one-out",
        "integrated": f"integrated-gradients:steps={STEPS}",
    }
    xgame.explain(classifier, "good", "topk-grad,integrated-gradients:steps=1")  # Imports.
    return {
        method: lambda name=name: xgame.explain(classifier, texts, name, precision=precision)
        for method, name in names.items()
    }


def captum_methods(model: Any, tokenizer: Any, texts: list[str]) -> Methods:
    """As its tutorials go: a text at a time, through the embedding layer."""
    from captum import attr

    def logits(ids: torch.Tensor) -> torch.Tensor:
        return model(ids).logits

    def each(explain: Callable[..., object]) -> Callable[[], None]:
        def run() -> None:
            for text in texts:
                ids = tokenizer(text, truncation=True, return_tensors="pt")["input_ids"]
                with torch.no_grad():
                    target = int(logits(ids).argmax())
                explain(ids, target=target)

        return run

    table = model.get_input_embeddings()
    ablation, path = attr.FeatureAblation(logits), attr.LayerIntegratedGradients(logits, table)
    return {
        "gradient": each(attr.LayerGradientXActivation(logits, table).attribute),
        "leave-one-out": each(lambda x, **k: ablation.attribute(x, perturbations_per_eval=32, **k)),
        "integrated": each(lambda x, **k: path.attribute(x, n_steps=STEPS, **k)),
    }


def ferret_methods(model: Any, tokenizer: Any, texts: list[str]) -> Methods:
    from ferret import GradientExplainer, IntegratedGradientExplainer
    from ferret.evaluators.faithfulness_measures import TauLOO_Evaluation

    gradient = GradientExplainer(model, tokenizer, multiply_by_inputs=True)
    path = IntegratedGradientExplainer(model, tokenizer, multiply_by_inputs=True)
    occlusion = TauLOO_Evaluation(model, tokenizer)
    return {
        "gradient": lambda: [gradient(text, 1) for text in texts],
        "leave-one-out": lambda: [
            occlusion.compute_leave_one_out_occlusion(text) for text in texts
        ],
        "integrated": lambda: [path(text, 1, call_args={"n_steps": STEPS}) for text in texts],
    }


def interpreto_methods(model: Any, tokenizer: Any, texts: list[str]) -> Methods:
    from interpreto import IntegratedGradients, Occlusion, Saliency

    # It goes back through a whole batch for each text in it, so a batch holds one text's rows.
    given = {"model": model, "tokenizer": tokenizer}
    methods = {
        "gradient": Saliency(**given, batch_size=1),
        "leave-one-out": Occlusion(**given, batch_size=32),
        "integrated": IntegratedGradients(**given, batch_size=STEPS, n_perturbations=STEPS),
    }
    return {name: lambda method=method: method(texts) for name, method in methods.items()}


TOOLS = {
    "xgame": xgame_methods,
    "xgame-bf16": lambda *given: xgame_methods(*given, "bf16"),
    "captum": captum_methods,
    "ferret": ferret_methods,
    "interpreto": interpreto_methods,
}


def megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main(tool: str, path: str, *wanted: str) -> None:
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)
    texts = json.loads(Path(path).read_text())
    model = AutoModelForSequenceClassification.from_pretrained(MODEL).eval()
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    unit, methods = forward_pass(model, tokenizer, texts), TOOLS[tool](model, tokenizer, texts)
    before, found = megabytes(), {}
    for name, work in methods.items():
        if name in (wanted or methods):
            repeats = 5 if name in ("gradient", "one-pass") else 1
            found[name] = min(seconds(work) for _ in range(repeats)) / unit
    print(json.dumps(found | {"memory": megabytes() - before}))


if __name__ == "__main__":
    main(*sys.argv[1:])
