"""The memory of a bf16 checkpoint under --precision bf16, as a share of that under fp32.

    python benchmarks/memory.py [MODEL]

Each figure is from a new process, beyond what it held before loading. Linux only.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers

import xgame

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = "A good film."
HEADS = {
    "classifier": (transformers.AutoModelForSequenceClassification, ["no", "yes"]),
    "tagging": (transformers.AutoModelForTokenClassification, ["B-PER", "B-LOC"]),
}


def resident(kind: str) -> int:
    """In bytes, with the pages of mapped files."""
    return 1024 * int(re.findall(rf"{kind}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def measure(spec: str, precision: str, options: dict[str, Any]) -> dict[str, int]:
    for name in ("xgame_hf._automatic", "xgame_generation._language", "xgame_tasks._tagger"):
        __import__(name)
    # The tokenizer and the libraries' code are no part of the weights.
    name = spec.partition(":")[2] or spec
    _kept = transformers.AutoTokenizer.from_pretrained(name), transformers.LlamaModel
    Path("/proc/self/clear_refs").write_text("5")
    before = resident("VmRSS")
    source: Any = xgame.load_classifier(spec, precision=precision, device="cpu", **options)
    loading = resident("VmHWM") - before
    xgame.explain(source, TEXT, "topk-grad", precision=precision)
    model = getattr(source, "network", source).model
    weights = sum(each.untyped_storage().nbytes() for each in model.parameters())
    return {"weights": weights, "loading": loading, "explaining": resident("VmHWM") - before}


def with_head(name: str, kind: str, folder: str) -> str:
    """The checkpoint under an untrained head."""
    auto, labels = HEADS[kind]
    torch.manual_seed(0)
    auto.from_pretrained(name, id2label=dict(enumerate(labels))).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(name).save_pretrained(folder)
    return folder


def main(name: str = MODEL) -> None:
    print("| | Weights | Peak while loading | Peak with `topk-grad` |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        cases = {kind: (with_head(name, kind, f"{folder}/{kind}"), {}) for kind in HEADS}
        cases["`llm:`"] = f"llm:{name}", {"labels": "positive,negative"}
        cases["`generate:`"] = f"generate:{name}", {"max_tokens": 4}
        for kind, (spec, options) in cases.items():
            commands = (
                [sys.executable, __file__, "--one", json.dumps([spec, precision, options])]
                for precision in ("fp32", "bf16")
            )
            wide, narrow = (json.loads(subprocess.check_output(each)) for each in commands)
            pairs = ((narrow[key] / 1e6, wide[key] / 1e6) for key in wide)
            cells = (f"{a:.0f} / {b:.0f} MB = {a / b:.2f}" for a, b in pairs)
            print(f"| {kind} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        print(json.dumps(measure(*json.loads(sys.argv[2]))))
    else:
        main(*sys.argv[1:])
