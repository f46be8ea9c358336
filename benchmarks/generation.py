"""Explainers of generated answers by sentence, beside Captum and the context-cite package.

    pip install --no-deps --target peers context-cite nltk
    PYTHONPATH=peers python benchmarks/generation.py MODEL xquad_en OUT

Each explainer is timed alone, in CPU seconds on one thread, without loading and decoding. Every
document's results are kept in OUT, so that the same command goes on after a stop.
"""

import argparse
import json
import time
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch
from captum.attr import FeatureAblation, LLMAttribution, TextTemplateInput
from scipy.special import log_expit

import xgame
from xgame.toolkit import Input, digest
from xgame_audit._fidelity import Fidelity
from xgame_distill._explainer import Distilled
from xgame_generation import ContextCite

PROMPT = "Context: {text}\n\nQuestion: {query}"
ANSWER_TOKENS, SENTENCES, MOST_WORDS = 16, (4, 5), 110
GRADIENTS = ["topk-grad", "grad-norm", "layer-grad", "attention-knockout"]
PACKAGE = "context-cite package"


def sentences_of(document: xgame.Document) -> list[list[int]]:
    return Input.of(document, None, "sentence").spans.tolist()


def short_documents(data: str, split: str) -> list[xgame.Document]:
    """One question for each short context, in a fixed random order."""
    documents = xgame.read_data(data).splits[split].documents
    by_text = {each.text: each for each in sorted(documents, key=lambda e: digest(e.query))}
    return [
        each
        for text, each in by_text.items()
        if len(text.split()) <= MOST_WORDS and len(sentences_of(each)) in SENTENCES
    ]


def timed(work, *arguments, **options) -> tuple:  # noqa: ANN001, ANN002, ANN003
    started = time.process_time()
    return work(*arguments, **options), time.process_time() - started


def chat(task: xgame.TokenTask, context: str, query: str) -> str:
    turn = [{"role": "user", "content": PROMPT.format(text=context, query=query)}]
    return task.tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True)


def by_captum(task: xgame.TokenTask, document: xgame.Document, ids: list[int]) -> list[float]:
    """The fall of the answer's log-probability without each sentence.

    Captum scores the answer in one pass here. Its default, token by token, is far slower.
    """
    text, ends = f" {document.text}", [0, *(end + 1 for _, end in sentences_of(document))]
    before, after = chat(task, "\0", document.query).split(" \0")
    values = [text[a:b] for a, b in pairwise(ends)]
    given = TextTemplateInput(lambda *kept: before + "".join(kept) + after, values)
    method = LLMAttribution(FeatureAblation(task.network.model), task.tokenizer)
    with torch.no_grad():
        found = method.attribute(given, torch.tensor(ids), forward_in_tokens=False)
    return found.seq_attr.tolist()


class Remembering:
    """The model for the package. An input that recurs is not run again, but its time counts."""

    def __init__(self, model: torch.nn.Module, answer: list[int]) -> None:
        self.model, self.answer, self.device = model, answer, model.device
        self.known, self.spared = {}, 0.0

    def generate(self, prompt: torch.Tensor, **_: object) -> torch.Tensor:
        return torch.cat([prompt, torch.tensor([self.answer])], dim=1)

    def __call__(self, **inputs: torch.Tensor) -> SimpleNamespace:
        if (key := inputs["input_ids"].numpy().tobytes()) in self.known:
            self.spared += self.known[key][1]
        else:
            output, seconds = timed(self.model, **inputs)
            self.known[key] = output.logits[:, -len(self.answer) - 2 :].clone(), seconds
        return SimpleNamespace(logits=self.known[key][0])


def by_package(task: xgame.TokenTask, document: xgame.Document, ids: list[int]) -> dict:
    """With its own defaults, and with xgame's prompt, answer and sentences."""
    with mock.patch("nltk.download"):  # It would fetch a sentence splitter, which is not used.
        from context_cite import ContextCiter
        from context_cite.context_partitioner import SimpleContextPartitioner
    from context_cite.solver import LassoRegression

    text, spans = document.text, sentences_of(document)
    parts = SimpleContextPartitioner(text)
    parts._cache["parts"] = [text[a:b] for a, b in spans]
    ends = [0, *(end for _, end in spans)]
    parts._cache["separators"] = [text[end:a] for end, (a, _) in zip(ends, spans, strict=False)]
    model, template = Remembering(task.network.model, ids), PROMPT.replace("{text}", "{context}")
    citer = ContextCiter(
        model, task.tokenizer, text, document.query, prompt_template=template, partitioner=parts
    )
    scores, seconds = timed(citer.get_attributions, verbose=False)
    odds = citer._logit_probs.sum(axis=1).astype(float)
    theirs = LassoRegression().fit(citer._masks, odds, len(ids))[0]
    gap = abs(ContextCite().weights(citer._masks, odds, len(ids)) - theirs).max()
    return {"scores": scores.tolist(), "seconds": seconds + model.spared, "gap": float(gap)}


def explained(
    task: xgame.TokenTask, document: xgame.Document, decision: xgame.Decision, explainers: object
) -> dict:
    with mock.patch.object(task, "decisions", return_value=[[decision]]):
        asked = {"query": document.query, "unit": "sentence"}
        views, seconds = timed(xgame.explain, task, document.text, explainers, **asked)
    return {
        view.explainer: {"scores": [e["score"] for e in view.units], "f": view.score}
        | {"seconds": seconds}
        for view in views
    }


def distilled(task: xgame.TokenTask, documents: list[xgame.Document]) -> xgame.Explainer:
    """What it learns from these documents, with 32 copies of each."""
    learner, fitted = Distilled(documents=len(documents), copies=32), []
    fit = learner.fit
    learner.fit = lambda batch: fitted.append(fit(batch)) or fitted[-1]
    data = {"train": documents, "test": [xgame.Document("It rains. We stay.", "Why?")]}
    _, seconds = timed(xgame.explain, task, None, learner, data=data, unit="sentence")
    print(f"distilled learnt from {len(documents)} texts in {seconds:.0f} s", flush=True)
    return fitted[-1]


def measure(task: xgame.TokenTask, document: xgame.Document, slow: bool) -> dict:
    (decision,) = task.decisions([document])[0]
    model, ids, found = task.network.model, decision.target["ids"], {}
    for names in ("topk-attention", GRADIENTS, "leave-one-out", "context-cite"):
        found |= explained(task, document, decision, names)
    whole, drops = found["leave-one-out"]["f"], np.array(found["leave-one-out"]["scores"])
    record = {"decision": asdict(decision), "explainers": found}
    prompt = torch.tensor([task.tokenize([document])[0].ids.tolist()])
    if slow:  # The plain model's answer and odds.
        output = model.generate(prompt, max_new_tokens=ANSWER_TOKENS, do_sample=False)
        own = output[0, 1 if model.config.is_encoder_decoder else prompt.shape[1] :]
        assert task.tokenizer.decode(own, skip_special_tokens=True).strip() == decision.text
        answer = torch.tensor([ids])
        if not model.config.is_encoder_decoder:
            both = torch.cat([prompt, answer], dim=1)
            prompt, answer = both, torch.cat([torch.full_like(prompt, -100), answer], dim=1)
        with torch.no_grad():
            total = -model(input_ids=prompt, labels=answer).loss.item() * len(ids)
        record["plain"] = abs(total - log_expit(whole))
    if not model.config.is_encoder_decoder:
        found[PACKAGE] = by_package(task, document, ids)
        ours = log_expit(whole) - log_expit(whole - drops)
        theirs, seconds = timed(by_captum, task, document, ids)
        record["Captum"] = {"seconds": seconds, "gap": float(abs(ours - theirs).max())}
        with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
            record["no oneDNN"] = explained(task, document, decision, "leave-one-out")
    return record


class Stored:
    by_unit = True

    def __init__(self, scores: dict) -> None:
        self.scores = scores

    def explain(self, batch: xgame.Batch) -> list:
        return [self.scores[each.text] for each in batch.documents]


class SharedCopies(Fidelity):
    afresh = None  # No explainer here has seen the copies.


def report(task: xgame.TokenTask, documents: list[xgame.Document], records: list[dict]) -> None:
    by_text = {each.text: record for each, record in zip(documents, records, strict=True)}
    names = list(records[0]["explainers"])
    explainers = {
        name: Stored({text: r["explainers"][name]["scores"] for text, r in by_text.items()})
        for name in names
    }
    task.decisions = lambda some: [[xgame.Decision(**by_text[e.text]["decision"])] for e in some]
    metrics = {"fidelity": SharedCopies(documents=len(documents)), "plausibility": "plausibility"}
    run = xgame.evaluate(task, documents, explainers, unit="sentence", metric=metrics).to_dict()

    def percent(value: float, interval: list[float]) -> str:
        return f"{100 * value:.1f} ({100 * interval[0]:.0f} to {100 * interval[1]:.0f})"

    print("| Explainer | Fidelity | Plausibility | Seconds |\n|---|---|---|---|")
    for row in (each for each in run["results"] if "fidelity" in each["metrics"]):
        name, found = row["explainer"], [row["metrics"][key] for key in metrics]
        seconds = np.mean([r["explainers"].get(name, {"seconds": 0})["seconds"] for r in records])
        cells = " | ".join(percent(each["value"], each["interval"]) for each in found)
        print(f"| {name} | {cells} | {seconds:.2f} |")
    for each in run["metric_comparisons"]:
        if each["metric"] == "fidelity" and PACKAGE in (each["a"], each["b"]):
            print(f"{each['a']} - {each['b']}: {percent(each['difference'], each['interval'])}")
    print("Largest gap to the plain log-probability:", max(r.get("plain", 0) for r in records))
    if PACKAGE in names:
        print("To the package's Lasso:", max(r["explainers"][PACKAGE]["gap"] for r in records))
        theirs = np.mean([each["Captum"]["seconds"] for each in records])
        ours = np.mean([each["explainers"]["leave-one-out"]["seconds"] for each in records])
        gap = max(each["Captum"]["gap"] for each in records)
        print(f"Captum: {theirs:.2f} s against {ours:.2f} s. Largest gap: {gap:.1g}")
        plain = np.mean([each["no oneDNN"]["leave-one-out"]["seconds"] for each in records])
        print(f"leave-one-out without oneDNN: {plain:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "data", "out"):
        parser.add_argument(name)
    parser.add_argument("--documents", type=int, default=10)
    parser.add_argument("--slow", type=int, default=2, help="texts to check on the plain model")
    parser.add_argument("--distil", type=int, default=10, help="texts that distilled learns from")
    given = parser.parse_args()
    torch.set_num_threads(1)
    task = xgame.load_classifier(f"generate:{given.model}", max_tokens=ANSWER_TOKENS)
    documents, records = short_documents(given.data, "test")[: given.documents], []
    xgame.explain(task, "It rains. We stay.", GRADIENTS, query="Why?", target="Rain")  # Warms up.
    Path(given.out).mkdir(parents=True, exist_ok=True)
    for number, document in enumerate(documents):
        if not (path := Path(given.out, f"{number}.json")).exists():
            path.write_text(json.dumps(measure(task, document, number < given.slow)))
        records.append(json.loads(path.read_text()))
    if given.distil and not all("distilled" in each["explainers"] for each in records):
        learnt = {
            "distilled": distilled(task, short_documents(given.data, "train")[: given.distil])
        }
        for number, (document, record) in enumerate(zip(documents, records, strict=True)):
            decision = xgame.Decision(**record["decision"])
            record["explainers"] |= explained(task, document, decision, learnt)
            Path(given.out, f"{number}.json").write_text(json.dumps(record))
    report(task, documents, records)


if __name__ == "__main__":
    main()
