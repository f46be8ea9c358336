"""`distilled`, its file, ``xgame distill``, and serving."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

import tiny
import xgame
from test_fidelity import WEIGHTS, texts
from toys import Keywords, by_name, reviews, scores
from xgame import UsageError, XgameError
from xgame_distill import distill
from xgame_torch import TorchClassifier


class Sum(torch.nn.Module):
    def __init__(self):
        super().__init__()
        table = torch.tensor([[0.0], *([weight] for weight in WEIGHTS.values())]).float()
        self.embedding = torch.nn.Embedding.from_pretrained(table, padding_idx=0)
        self.rows = 0

    def forward(self, ids):
        self.rows += len(ids)
        return self.embedding(ids).sum(dim=(1, 2))


def linear():
    return TorchClassifier(Sum(), lambda t: [1 + int(w[1:]) for w in t.split()], ["no", "yes"])


def test_on_a_linear_model_it_finds_the_weights():
    data = {"train": texts(80)[20:], "test": texts(20)}
    for found in xgame.explain(linear(), data=data, explainers="distilled"):
        sign = 1 if found.prediction == "yes" else -1
        weights = sign * np.array([WEIGHTS[word] for word in found.text.split()])
        assert scores(found) == pytest.approx(weights / np.linalg.norm(weights), abs=0.1)


def test_folds_share_their_training_passes_and_it_costs_one_pass():
    model, name = linear(), "distilled:documents=20:copies=16"
    run = xgame.evaluate(model, texts(100), name, k=3, metric="fidelity:documents=20", cache=False)
    row = by_name(run)[name]
    assert row["passes"] == 1
    assert row["metrics"]["lds"]["value"] > 0.95
    # Five folds alone would take 100 documents' copies.
    assert model.model.rows - 20 * 32 < 45 * 16


def test_a_fold_never_learns_from_the_documents_that_it_scores(monkeypatch):
    from xgame_distill._explainer import Distilled, Fitted

    fit, explain, taught, met = Distilled._fit, Fitted.explain, {}, []

    def noting(self, batch):
        fitted = fit(self, batch)
        taught[id(fitted)] = fitted, set(batch.documents)
        return fitted

    def checking(self, batch):
        met.append(taught[id(self)][1] & set(batch.documents))
        return explain(self, batch)

    monkeypatch.setattr(Distilled, "_fit", noting)
    monkeypatch.setattr(Fitted, "explain", checking)
    xgame.evaluate(linear(), texts(40), "distilled:copies=8", k=3, metric="fidelity", cache=False)
    assert len(taught) == 5
    assert met
    assert not any(met)


@pytest.fixture(scope="module")
def saved(bert_folder, tmp_path_factory):
    path = tmp_path_factory.mktemp("distilled") / "explainer.json"
    return path, distill(bert_folder, reviews(80), path, k=3, copies=32, cache=False)


def test_the_file_is_small_and_is_scored_beside_the_others(saved):
    path, run = saved
    record, rows = json.loads(path.read_text()), by_name(run)
    assert (record["format"], record["documents"], len(record["fingerprint"])) == (1, 40, 16)
    assert path.stat().st_size < 5_000
    assert {"distilled", "layer-grad", "leave-one-out", "random"} <= rows.keys()
    assert rows["distilled"]["metrics"]["fidelity"]["documents"] == 40
    assert rows["distilled"]["metrics"]["fidelity"]["beats_random"]
    assert (
        rows["distilled"]["metrics"]["lds"]["value"] > rows["topk-grad"]["metrics"]["lds"]["value"]
    )


def test_another_model_unit_or_file_is_refused(saved, bert_folder):
    name = f"distilled:file={saved[0]}"
    with pytest.raises(XgameError, match="was distilled from another model"):
        xgame.explain(tiny.build("bert"), "a good film", name)
    with pytest.raises(UsageError, match="distilled for --unit word"):
        xgame.explain(bert_folder, "a good film", name, unit="phrase")
    record = json.loads(saved[0].read_text())
    for content, message in (
        (json.dumps(record | {"format": 2}), "has format 2, and this xgame reads up to 1"),
        (saved[0].read_text()[:200], "is damaged"),
        ("[]", "is not a distilled explainer"),
    ):
        Path("other.json").write_text(content)
        with pytest.raises(XgameError, match=message):
            xgame.explain(bert_folder, "a good film", "distilled:file=other.json")


def test_serving_takes_one_pass_from_any_thread_and_for_any_class(saved, bert_folder):
    model, name, some = xgame.load_classifier(bert_folder), f"distilled:file={saved[0]}", reviews(8)
    expected, calls = xgame.explain(model, some, name), []
    with (
        model.model.register_forward_hook(lambda *_: calls.append(1)),
        ThreadPoolExecutor(4) as pool,
    ):
        found = list(pool.map(lambda text: xgame.explain(model, text, name)[0], some))
    assert len(calls) == len(some)
    for a, b in zip(found, expected, strict=True):
        assert scores(a) == pytest.approx(scores(b), abs=1e-3)
    yes, no = (xgame.explain(model, some[0], name, target=label)[0] for label in model.labels)
    assert scores(yes) == pytest.approx(-scores(no), abs=1e-4)


def test_the_command_never_overwrites_other_files(cli, bert_folder):
    Path("d.txt").write_text("\n".join(reviews(24)))
    flags = ["distill", "--classifier", bert_folder, "--data", "d.txt", "--copies", 8]
    assert "is not a distilled explainer" in cli(*flags, "--out", "d.txt", code=2).stderr
    found = json.loads(
        cli(*flags, "--out", "a/e.json", "--explainer", "grad-norm", "--json").stdout
    )
    assert [row["explainer"] for row in found["results"]] == ["distilled", "grad-norm", "random"]
    assert Path(found["file"]).exists()
    assert found["data"]["source"] == "d.txt"
    with pytest.raises(UsageError, match="needs gradients"):
        distill(Keywords(), reviews(40), "f.json")


def test_the_row_named_distilled_is_always_the_saved_file():
    others = {"distilled": "distilled", "exact": "leave-one-out"}
    rows = by_name(distill(linear(), texts(24), "e.json", explainers=others, copies=8))
    assert list(rows) == ["distilled", "exact", "random"]
    assert rows["distilled"]["options"]["file"] == "e.json"


def test_a_costly_recommendation_points_to_it():
    run = xgame.evaluate(linear(), texts(40), "leave-one-out", k=3, metric="fidelity")
    assert "--explainer distilled" in run.conclusion["text"]


def test_a_file_keeps_the_order_of_a_pair_and_passes_the_audit(bert_folder):
    rows = [{"passage": text, "question": "was the film long"} for text in reviews(24)]
    distill(bert_folder, rows, "e.json", explainers="random", copies=8)
    with pytest.raises(UsageError, match="Give --query-first"):
        xgame.explain(bert_folder, "a good film", "distilled:file=e.json", query="is it")
    run = xgame.evaluate(bert_folder, rows, "distilled:file=e.json", metric="fidelity", audit=True)
    assert "twin_overlap" in run.results[0]["findings"]["ignores-model"]
    assert run.results[0]["checks"]["encodes-label"] == "passed"


def test_the_hosts_own_calls_from_another_thread_do_not_mix_in(bert_folder):
    model, names = xgame.load_classifier(bert_folder), "topk-attention,layer-grad"
    expected = xgame.explain(model, "a good film", names)
    other = torch.no_grad()(lambda: model.model(torch.tensor([[2, 9, 8, 7, 6, 5, 3]])))

    def interrupt(_, __, output):
        if output.shape[1] == 5:
            with ThreadPoolExecutor(1) as pool:
                pool.submit(other).result()

    with model.model.bert.embeddings.register_forward_hook(interrupt):
        assert xgame.explain(model, "a good film", names) == expected
