"""`distilled` beside Captum's and ferret's methods: fidelity, and cost in plain forward passes F.

    python benchmarks/distilled.py MODEL DATA WORK [--documents 80] [--costly 16] [--words 110-150]

DATA is a folder with train and test splits. Captum is called directly, and hides words as fidelity
does. ferret runs if it is installed. Times are CPU seconds on one thread. The methods of 500
samples take only the first --costly documents, so compare them by the paired difference.
An explainer that is already in WORK is not trained again.
"""

import json
import logging
import random
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any

import click
import numpy as np
import torch
from captum import attr
from peers import seconds
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import xgame
from xgame.toolkit import Experiment, align, fit_explainer
from xgame_torch import log_odds

Scores = tuple[Any, Any]
"""Character spans, and a score for each."""
OWN = ("distilled", "layer-grad", "attention-knockout", "grad-norm", "topk-grad")
_LONG = 100
"""On texts of more words, feature ablation is costly too."""


class Plain:
    """The model, with nothing of xgame's around it."""

    def __init__(self, name: str) -> None:
        self.model = AutoModelForSequenceClassification.from_pretrained(name).eval()
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.model.requires_grad_(False)

    def encode(self, document: xgame.Document, **options: Any) -> Any:
        return self.tokenizer(*filter(None, (document.text, document.query)), **options)

    def logits(self, rows: list[dict[str, Any]], size: int = 16) -> torch.Tensor:
        order = np.argsort([len(row["input_ids"]) for row in rows])
        parts = ([rows[i] for i in order[at : at + size]] for at in range(0, len(rows), size))
        with torch.no_grad():
            found = [self.model(**self.tokenizer.pad(p, return_tensors="pt")).logits for p in parts]
        return torch.cat(found)[order.argsort()]

    def forward_pass(self, documents: list[xgame.Document]) -> float:
        """F: for one document, sorted by length and at the best batch size."""
        rows = [dict(self.encode(each)) for each in documents]
        return min(seconds(partial(self.logits, rows, size)) for size in (4, 8, 16)) / len(rows)

    def forward_and_backward(self, document: xgame.Document) -> None:
        inputs = dict(self.encode(document, return_tensors="pt"))
        embeddings = self.model.get_input_embeddings()(inputs.pop("input_ids")).requires_grad_()
        self.model(inputs_embeds=embeddings, **inputs).logits.max().backward()

    def captum(self, method: Any, document: xgame.Document, **options: Any) -> Scores:
        encoded = self.encode(document, return_offsets_mapping=True)
        own = np.array([each == 0 for each in encoded.sequence_ids()])
        words = xgame.word_spans(document.text)
        shares = align(np.array(encoded.pop("offset_mapping")) * own[:, None], words)
        predicted = int(self.logits([dict(encoded)]).argmax())

        def forward(kept: torch.Tensor) -> torch.Tensor:
            stays = (shares @ (kept.numpy() == 0).T.astype(float)).T == 0
            rows = [{name: np.array(x)[row] for name, x in encoded.items()} for row in stays]
            return log_odds(self.logits(rows), [predicted] * len(rows))

        found = method(forward).attribute(
            torch.ones(1, len(words)), perturbations_per_eval=500, **options
        )
        return words, found[0].tolist()

    def ferret(self, document: xgame.Document) -> Scores:
        from ferret import SHAPExplainer

        encoded = self.encode(document, return_offsets_mapping=True)
        spans = encoded.pop("offset_mapping")
        predicted = int(self.logits([dict(encoded)]).argmax())
        return spans, SHAPExplainer(self.model, self.tokenizer)(document.text, predicted).scores


def peers(plain: Plain, pairs: bool) -> Iterator[tuple[str, bool, Callable[..., Scores]]]:
    """Each one's name, whether it is costly, and its function."""
    yield "Captum FeatureAblation", False, partial(plain.captum, attr.FeatureAblation)
    for method in (attr.Lime, attr.KernelShap):
        for n in (100, 500):
            yield (
                f"Captum {method.__name__} {n}",
                n > 100,
                partial(plain.captum, method, n_samples=n),
            )
    if find_spec("ferret") and not pairs:
        yield "ferret SHAP", True, plain.ferret


def save(path: Path, explain: Callable[..., Scores], documents: list[xgame.Document]) -> float:
    """Write the scores as ``saved:`` reads them, and return the seconds that they took."""
    found: list[Scores] = []
    torch.manual_seed(0)
    took = seconds(lambda: found.extend(map(explain, documents)))
    with path.open("w") as file:
        for document, (spans, scores) in zip(documents, found, strict=True):
            pairs = zip(np.asarray(spans).tolist(), scores, strict=True)
            words = [{"start": a, "end": b, "score": float(x)} for (a, b), x in pairs]
            record = {"text": document.text, "query": document.query, "words": words}
            print(json.dumps(record), file=file)
    return took


def serving(plain: Plain, model: Any, name: str, documents: list[xgame.Document]) -> float:
    """`xgame.explain` on one text, over a plain forward and backward pass: the median ratio."""

    def ratio(each: xgame.Document) -> float:
        ours = seconds(lambda: xgame.explain(model, each.text, name, query=each.query))
        return ours / seconds(lambda: plain.forward_and_backward(each))

    return median(map(ratio, documents))


@click.command(help=__doc__)
@click.argument("model")
@click.argument("data")
@click.argument("work", type=click.Path(file_okay=False, path_type=Path))
@click.option("--documents", "count", default=80)
@click.option("--costly", default=16)
@click.option("--words", default="6-1000", help="Take the texts of this many words.")
@click.option("-k", default=5)
def main(model: str, data: str, work: Path, count: int, costly: int, words: str, k: int) -> None:
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)
    work.mkdir(parents=True, exist_ok=True)
    (least, most), splits = map(int, words.split("-")), xgame.read_data(data).splits

    def sample(split: str, size: int) -> list[xgame.Document]:
        distinct = list({each.text: each for each in splits[split].documents}.values())
        random.Random(0).shuffle(distinct)
        fitting = (d for d in distinct if least <= len(xgame.split_words(d.text)) <= most)
        return [xgame.Document(d.text, d.query) for d, _ in zip(fitting, range(size), strict=False)]

    train, test, plain = sample("train", 60), sample("test", count), Plain(model)
    experiment, fitted = Experiment(model, test, text_first=True), []
    classifier, unit = experiment.classifier, plain.forward_pass(test)
    teaching = float("nan")
    if not (work / "distilled.json").exists():
        teaching = seconds(
            lambda: fitted.append(fit_explainer("distilled", experiment.model, train, "word", 0))
        )
        (work / "distilled.json").write_text(fitted[0].of(model, classifier).to_json())
    names = {name: name for name in OWN} | {"distilled": f"distilled:file={work}/distilled.json"}
    served = {name: serving(plain, classifier, names[name], test[:30]) for name in OWN[:2]}
    costs, long = {}, least > _LONG
    for name in OWN[:2]:
        run = partial(xgame.explain, classifier, data=test, explainers=names[name])
        costs[name] = min(seconds(run) for _ in range(2)) / count / unit
    for name, is_costly, explain in peers(plain, test[0].query is not None):
        if some := test[: costly if is_costly or (long and "Ablation" in name) else count]:
            names[name] = f"saved:file={work / name}.jsonl"
            took = save(work / f"{name}.jsonl", explain, some)
            costs[name] = took / len(some) / (plain.forward_pass(some) if is_costly else unit)
    run = xgame.evaluate(classifier, test, names, k=k, metric=f"fidelity:documents={count}")
    leads = {
        c["b"]: c for c in run.metric_comparisons if (c["metric"], c["a"]) == ("fidelity", OWN[0])
    }
    rows = [
        {
            "explainer": row["explainer"],
            "cost": costs.get(row["explainer"]),
            "lead": leads.get(row["explainer"]),
            **row["metrics"],
        }
        for row in run.results
    ]
    found = {"rows": rows, "teaching": teaching / unit, "serving": served, "F": unit}
    (work / "results.json").write_text(json.dumps(found, indent=1))
    print(
        "| Explainer | Fidelity % | `distilled` less it | LDS | Cost in F | Documents |\n"
        + "|---" * 6
        + "|"
    )
    for row in rows:
        lead, lds, own = row["lead"], row.get("lds"), row["fidelity"]
        figures = lead and [100 * x for x in (lead["difference"], *lead["interval"])]
        cells = [row["explainer"], f"{100 * own['value']:.1f}"]
        cells += ["{:+.1f} ({:+.1f} to {:+.1f})".format(*figures) if lead else ""]
        cells += [f"{lds['value']:.2f}" if lds else "", f"{row['cost']:.1f}" if row["cost"] else ""]
        print(f"| {' | '.join(cells)} | {own['documents']} |")
    print(f"Teaching: {teaching / unit:,.0f} F. One text over a plain pass and back: {served}")


if __name__ == "__main__":
    main()
