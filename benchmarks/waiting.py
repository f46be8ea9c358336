"""Where people wait, apart from the model's passes. Each figure is a ratio within one run.

    python benchmarks/waiting.py leave-one-out IMDB
    python benchmarks/waiting.py long-text IMDB
    python benchmarks/waiting.py classes AGNEWS [--beside PYTHON]
    python benchmarks/waiting.py onednn SST2
    python benchmarks/waiting.py default [--repeats 5] [--beside PYTHON]

The data are folders with train and test splits.
"""

import json
import logging
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

import xgame
from xgame_laypeople._embedding import word_vectors
from xgame_laypeople._vectors import ENGLISH


@click.group(help=__doc__)
def main() -> None:
    pass


def sample(data: str, split: str, size: int) -> tuple[list[str], list[Any]]:
    some = random.Random(0).sample(xgame.read_data(data).splits[split].documents, size)
    return [each.text for each in some], [each.label for each in some]


def fitted(texts: list[str], labels: Any) -> Any:
    return make_pipeline(TfidfVectorizer(), LogisticRegression(C=10)).fit(texts, labels)


def seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


@main.command()
@click.argument("data")
def leave_one_out(data: str) -> None:
    """On a scikit-learn pipeline, beside a loop that makes one call for each review."""
    pipeline, (texts, _) = fitted(*sample(data, "train", 3000)), sample(data, "test", 60)

    def loop() -> None:
        for words in map(xgame.split_words, texts):
            copies = [" ".join(words[:i] + words[i + 1 :]) for i in range(len(words))]
            pipeline.predict_proba([" ".join(words), *copies])

    rounds = [
        (seconds(lambda: xgame.explain(pipeline, texts, "leave-one-out")), seconds(loop))
        for _ in range(3)
    ]
    ours, theirs = np.min(rounds, axis=0)
    print(f"xgame {ours:.2f} s, the loop {theirs:.2f} s: {ours / theirs:.2f} times")


@main.command()
@click.argument("data")
@click.option("--words", default=20_000)
def long_text(data: str, words: int) -> None:
    """Leave-one-out on one long text: the time, and the growth of the peak memory."""
    pipeline, text = fitted(*sample(data, "train", 500)), " ".join(sample(data, "test", 500)[0])
    text = text[: xgame.word_spans(text)[words - 1, 1]]
    xgame.explain(pipeline, "A first call loads the code.", "leave-one-out")
    for unit in ("sentence", "word"):
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        took = seconds(lambda u=unit: xgame.explain(pipeline, text, "leave-one-out", unit=u))
        growth = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
        print(f"By {unit}: {took:.0f} s, and {growth:.0f} MB more")


@main.command()
@click.argument("data")
@click.option("--classes", "counts", multiple=True, type=int, default=(15, 77))
@click.option("--documents", default=3000)
@click.option("--beside", help="The Python of an environment with another release of xgame.")
def classes(data: str, counts: tuple[int, ...], documents: int, beside: str | None) -> None:
    """A run whose time goes to the laypeople. The classes are clusters of the texts."""
    logging.disable(logging.WARNING)
    texts, _ = sample(data, "train", documents)
    words = {word.lower() for text in texts for word in xgame.split_words(text)}
    word_vectors(ENGLISH).table(list(words))  # Any number of classes takes these, in any release.
    topics = make_pipeline(TfidfVectorizer(stop_words="english"), TruncatedSVD(50, random_state=0))
    for count in counts:
        clusters = KMeans(count, random_state=0).fit_predict(normalize(topics.fit_transform(texts)))
        pipeline = fitted(texts, clusters)
        vectoriser, weights = pipeline[0], pipeline[1].coef_

        def by_weight(words: list[str], label: str, v: Any = vectoriser, w: Any = weights) -> Any:
            places = [v.vocabulary_.get(word.lower()) for word in words]
            return [0 if place is None else w[int(label), place] for place in places]

        options = {"metric": "csr"} if hasattr(xgame, "Metric") else {}
        started, processor = time.perf_counter(), time.process_time()
        run = xgame.evaluate(pipeline, texts, {"weights": by_weight}, cache=False, **options)
        found = {
            "classes": count,
            "seconds": round(time.perf_counter() - started, 1),
            "CPU seconds": round(time.process_time() - processor, 1),
            "CSR": {row["explainer"]: round(100 * row["csr"], 1) for row in run.results},
        }
        print(json.dumps(found))
    if beside:
        arguments = [data, f"--documents={documents}", *(f"--classes={n}" for n in counts)]
        print("Beside it:", flush=True)
        subprocess.run([beside, "-I", __file__, "classes", *arguments], check=True)


@main.command()
@click.argument("data")
def onednn(data: str) -> None:
    """Leave-one-out on DistilBERT, with and without oneDNN in turn. It matters on AMD alone."""
    model, (texts, _) = xgame.load_classifier(None), sample(data, "test", 4)

    def timed(enabled: bool) -> float:
        torch.backends.mkldnn.enabled = enabled
        return seconds(lambda: xgame.explain(model, texts, "leave-one-out"))

    ratios = [timed(False) / timed(True) for _ in range(7)]
    print(f"{np.median(ratios):.2f} times as fast, from {min(ratios):.2f} to {max(ratios):.2f}")


@main.command()
@click.option("--repeats", default=5)
@click.option("--beside", help="The Python of an environment with another release of xgame.")
def default(repeats: int, beside: str | None) -> None:
    """`xgame evaluate` on an empty cache, then again, and with other flags."""
    runs = {
        "CSR alone": ["--no-cache", "--metric", "csr"],
        "Fidelity alone, 120 documents": ["--no-cache", "--metric", "fidelity:documents=120"],
        "Fidelity alone": ["--no-cache", "--metric", "fidelity"],
        **({"Beside it": ["--no-cache"]} if beside else {}),
        "First": [],
        "Again": [],
        "With -k 3": ["-k", "3"],
    }
    times: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            settings = os.environ | {"XGAME_CACHE": str(Path(folder, "cache"))}
            for name, flags in runs.items():
                python = [str(beside), "-I"] if name == "Beside it" else [sys.executable]
                before, command = sum(os.times()[2:4]), [*python, "-m", "xgame", "evaluate", *flags]
                subprocess.run(command, cwd=folder, env=settings, check=True, capture_output=True)
                times[name].append(sum(os.times()[2:4]) - before)
                print(f"{name}: {times[name][-1]:.1f}", file=sys.stderr, flush=True)

    def spread(values: Any, digits: int) -> str:
        figures = (f"{each:.{digits}f}" for each in np.quantile(values, (0.5, 0, 1)))
        return "{} ({} to {})".format(*figures)

    bases = [name for name in ("First", "Beside it") if name in runs]
    print("Medians and ranges: CPU seconds", *(f"times '{name}'" for name in bases), sep=" | ")
    for name, own in times.items():
        ratios = (spread(np.divide(own, times[base]), 2) for base in bases)
        print(name, spread(own, 0), *ratios, sep=" | ")


if __name__ == "__main__":
    main()
