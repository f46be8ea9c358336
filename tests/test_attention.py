import json
import math
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from scipy import stats
from scipy.spatial.distance import cityblock, jensenshannon

import tiny
import xgame
from toys import Keywords, play, reviews
from xgame import Document, UsageError, XgameError
from xgame_attention import _experiments, diagnose
from xgame_attention._measures import _margin, kendall_tau
from xgame_models import train
from xgame_models._lock import lock_folder
from xgame_torch import distances

PEAKED, FLAT = [0.7, 0, 0.3, 0], [0.25, 0.25, 0.5, 0]
UNSTEERED = {"bart", "t5", "xlnet", "deberta-v2"}
if transformers.__version__ == "5.0.0":
    UNSTEERED.add("modernbert")


def test_distances_equal_scipys_with_zeros():
    a, b = torch.tensor([PEAKED, FLAT], dtype=torch.float64)
    assert float(distances.jsd(a, b)) == pytest.approx(jensenshannon(a, b) ** 2)
    assert float(distances.tvd(a, b)) == pytest.approx(cityblock(a, b) / 2)
    assert float(distances.kl(a, b)) == pytest.approx(stats.entropy(a, b))
    assert float(distances.jsd(*torch.eye(2))) == pytest.approx(math.log(2))


def test_tau_b_by_hand_with_ties():
    # Of 6 pairs, 3 agree and 1 disagrees, and each side has one tie.
    assert kendall_tau(PEAKED, FLAT)[0] == pytest.approx((3 - 1) / math.sqrt(5 * 5))
    assert kendall_tau([1, 1, 1], [1, 2, 3]) is None
    assert kendall_tau([1], [2]) is None


def test_the_margin_of_six_documents_is_students():
    # The standard error of 1 to 6 is 0.7638, and t with 5 degrees of freedom is 2.571.
    assert _margin([1, 2, 3, 4, 5, 6]) == pytest.approx(1.963, abs=1e-3)


def labelled(count, seed=0, query=None):
    texts = reviews(count, seed, length=5)
    return [Document(text, query, Keywords.labels[i % 2]) for i, text in enumerate(texts)]


def splits(query=None):
    sizes = {"train": 200, "validation": 20, "test": 12}
    return {name: labelled(n, seed, query) for seed, (name, n) in enumerate(sizes.items())}


@pytest.fixture(scope="module")
def bilstm(glove, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bilstm")
    train("bilstm:epochs=2:tune=true", splits(), folder, vectors=glove)
    return folder


@pytest.fixture
def few_steps(monkeypatch):
    monkeypatch.setattr(_experiments, "STEPS", 20)


@pytest.mark.parametrize("query", [None, "is it good"])
@pytest.mark.parametrize("model", ["bilstm:attention=sparsemax", "cnn:attention=entmax", "average"])
def test_own_models_by_hand(model, query, glove, few_steps):
    train(f"{model}:epochs=1", splits(query), "m", vectors=glove)
    classifier, documents = xgame.load_classifier("m"), labelled(6, 5, query)
    tokens = classifier.tokenize(documents)
    steering = classifier.steering(tokens)
    assert torch.equal(steering.replay(steering.weights[:, None])[:, 0], classifier.forward(tokens))
    assert torch.equal(steering.rerun(steering.weights, None), classifier.forward(tokens))
    found = diagnose(classifier, documents, epsilon=0.05).documents
    for record in found:
        words, network = record["text"].split(), classifier.network
        text, asked = classifier._read([Document(record["text"], query)])
        vectors = text.vectors.requires_grad_()
        own = network(text, asked)
        held = network(text, asked, own.weights.detach()).logits.softmax(1)[0]
        gradient = (torch.autograd.grad(held.max(), vectors)[0] * vectors).sum(2).abs()[0]
        scale = (held.max() * held.min()).item()  # From log-odds to probability.
        assert np.multiply(record["gradient"], scale) == pytest.approx(gradient.tolist(), abs=1e-6)
        shorter = [" ".join(words[:i] + words[i + 1 :]) for i in range(len(words))]
        moved = classifier.predict([Document(each, query) for each in shorter])[:, 0]
        assert record["leave_one_out"] == pytest.approx(abs(moved - held[0].item()), abs=1e-6)
        if weights := record["adversary"]["weights"]:
            other = network(text, asked, torch.tensor([weights]).float()).logits.softmax(1)[0]
            assert abs(other[0] - held[0]) <= 0.05
            expected = jensenshannon(weights, record["attention"]) ** 2
            assert record["adversary"]["jsd"] == pytest.approx(expected, abs=1e-5)
    assert any(record["adversary"]["weights"] for record in found)


def built(glove, depends):
    """Attention sits on the keyword. The output reads it there, or is the same whatever it is."""
    train("average:epochs=1", splits(), "m", vectors=glove)
    classifier = xgame.load_classifier("m")
    network = classifier.network.requires_grad_(False)
    for weight in network.parameters():
        weight.zero_()
    network.encoder.linear.weight[:2, :2] = 9 * torch.eye(2)
    network.scorer.states.weight[0, 1], network.scorer.output.weight[0, 0] = 9, 30
    network.output[0].weight[1, 0] = float(depends)
    return classifier


def test_a_model_that_depends_on_its_attention_admits_no_adversary(glove):
    found = diagnose(built(glove, True), labelled(10)).to_dict()
    assert found["adversarial"]["mean_max_jsd"] < 0.03
    # Six to nine words: most shuffles move the weight to filler, where the output is one half.
    assert found["permutation"]["median_tvd"] == pytest.approx(
        1 / (1 + math.exp(-1)) - 0.5, abs=1e-4
    )


def test_a_model_that_ignores_its_attention_admits_one_near_ln_2(glove):
    found = diagnose(built(glove, False), [*labelled(10), Document("good"), Document("\u200b")])
    assert all(r["adversary"]["jsd"] > math.log(2) - 0.01 for r in found.documents[:10])
    summary = found.to_dict()
    assert summary["permutation"]["median_tvd"] == 0
    for tau in summary["kendall_tau"].values():
        assert (tau["mean"], tau["std"], tau["undefined"]) == (None, None, 11)
    assert "do not read it" in repr(found)


def test_an_adversary_that_the_real_model_refutes_is_dropped(glove, monkeypatch):
    def wrong(site, epsilon):
        return site.spread(torch.ones_like(site.weights)[:, None] / site.weights.shape[2])[:, 0]

    monkeypatch.setattr(_experiments, "_search", wrong)
    found = diagnose(built(glove, True), labelled(4)).documents
    assert [r["adversary"] for r in found] == [{"jsd": 0, "tvd": None, "weights": None}] * 4


def test_undefined_tau_is_counted_and_not_averaged(bilstm):
    found = diagnose(bilstm, [*labelled(5), Document("good")], adversaries=0)
    tau = found.to_dict()["kendall_tau"]["attention_leave_one_out"]
    each = [stats.kendalltau(r["attention"], r["leave_one_out"])[0] for r in found.documents[:5]]
    assert (tau["mean"], tau["std"], tau["undefined"]) == pytest.approx(
        (np.mean(each), np.std(each), 1)
    )


def test_results_do_not_depend_on_batches(bilstm, few_steps):
    together, alone = (diagnose(bilstm, labelled(4), batch_size=n).documents for n in (4, 1))
    for a, b in zip(together, alone, strict=True):
        assert a["median_tvd"] == pytest.approx(b["median_tvd"], abs=1e-5)
        assert a["adversary"]["jsd"] == pytest.approx(b["adversary"]["jsd"], abs=1e-3)


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_steering_hugging_face_families(family):
    classifier = xgame.load_classifier(tiny.build(family))
    tokens = classifier.tokenize([Document("a good film of the town"), Document("the bad plot")])
    tokens = tokens[: 1 + (classifier.batch_key(tokens[0]) == classifier.batch_key(tokens[1]))]
    if family in UNSTEERED:
        assert classifier.steering(tokens) is None
        return
    seen = []
    with torch.no_grad():
        plain = classifier.forward(
            tokens, None, lambda w, r: seen.append(torch.einsum("bq,bhqt->bht", r, w))
        )
        for layer, heads in ((-1, None), (0, [1])):
            steering = classifier.steering(tokens, layer, heads)
            assert torch.equal(steering.weights, seen[layer][:, heads or slice(None)])
            assert torch.equal(steering.rerun(steering.weights, None), plain)
            other = torch.zeros_like(steering.weights).index_fill(2, torch.tensor(1), 1)
            moved = steering.rerun(other, None)
            assert not torch.equal(moved, plain)
            assert torch.allclose(steering.replay(other[:, None])[:, 0], moved, atol=1e-5)
            if family != "albert":  # Its layers are one module.
                assert steering.replay.__name__ == ("_read_token_only" if layer else "_from_layer")
        assert torch.allclose(classifier.forward(tokens), plain, atol=1e-5)


def test_steering_equals_a_mask_that_leaves_one_token():
    """With one layer, moving all attention to a token is the same as hiding the others."""
    model, words = tiny.build("bert", num_hidden_layers=1)
    classifier = xgame.load_classifier((model, words))
    tokens = classifier.tokenize([Document("a good film")])
    steering, only = classifier.steering(tokens), torch.eye(5)[2:3]
    expected = model(torch.tensor(tokens[0].ids)[None], attention_mask=only.long()).logits
    assert torch.allclose(
        steering.rerun(only.expand_as(steering.weights), None), expected, atol=1e-5
    )


def test_the_command_and_its_report(bert_folder, cli, visit, few_steps):
    texts = [f"<img src=x onerror=alert(1)> unbelievably {text}" for text in reviews(30)]
    Path("d.txt").write_text("\n".join([*texts, *reviews(30, 1)]))
    play("d.txt", "topk-attention,topk-grad", bert_folder, out="game")
    command = ["attention", "--classifier", bert_folder, "--data", "d.txt", "--limit", 12]
    command += ["--out", "out", "--run", "game", "--epsilon", 0.2]
    found = json.loads(cli(*command, "--json").stdout)
    assert found == json.loads(Path("out/attention.json").read_text())
    assert -1 <= found["kendall_tau"]["attention_gradient"]["mean"] <= 1
    assert found["adversarial"]["mean_max_jsd"] > 0
    page = visit("out/report.html", width=360)
    assert page.inner_text(".verdict > p") == found["conclusion"]["headline"]
    said = found["conclusion"]
    weak = found["kendall_tau"]["attention_leave_one_out"]["mean"] < 0.5
    assert ("ranking" in said["failed"], "shuffling" in said["failed"]) == (
        weak,
        found["permutation"]["median_tvd"] <= 0.2,
    )
    assert f"({', '.join(said['failed'])})" in said["headline"]
    for term in ("total variation distance", "the largest JSD", "The shuffling test fails."):
        assert term in page.inner_text("main")
    assert page.locator("svg").count() == 7
    assert "<img src=x" in page.inner_text("main")
    assert "CSR at k = 2" in page.inner_text("main")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert "different run" in cli(*command, "--layer", 0, code=1).stderr
    assert "different run" in cli(*command, "--out", "game", code=1).stderr
    for head in (9, 8):  # A refused run leaves its folder free.
        assert "no head" in cli(*command[:7], "--heads", head, "--out", "new", code=2).stderr
    assert "xgame train" in cli(*command[:7], "--retrain", code=2).stderr


def test_refusals_and_a_model_that_cannot_be_steered(bilstm, bert_folder):
    with pytest.raises(UsageError, match="no attention"):
        diagnose(Keywords(), reviews(5))
    with pytest.raises(UsageError, match="Evaluate this classifier"):
        diagnose(bilstm, reviews(5), run=play())
    with pytest.raises(UsageError, match="Drop --limit"):
        diagnose(bilstm, splits(), retrain=True, limit=50)
    with pytest.raises(UsageError, match="one layer"):
        diagnose(bilstm, reviews(5), layer=2)
    found = diagnose(tiny.build("t5"), reviews(3), out="out").to_dict()
    assert found["kendall_tau"]["attention_leave_one_out"]["mean"] is not None
    assert found["kendall_tau"]["attention_gradient"]["mean"] is None
    assert "only attention and leave-one-out" in found["notices"][-1]


def test_targets_are_refused(bilstm):
    with pytest.raises(UsageError, match="own predictions"):
        diagnose(bilstm, [Document("a good film", target="negative")])


def test_a_run_without_csr_is_refused(bilstm):
    run = play(reviews(30), "topk-attention", bilstm, metric="fidelity")
    with pytest.raises(UsageError, match="csr in --metric"):
        diagnose(bilstm, reviews(5), run=run)


def test_retraining(glove, few_steps):
    train("average:epochs=4:lr=0.02", splits(), "m", vectors=glove)
    options = {"retrain": "seeds=2:epochs=4", "out": "out"}
    found = diagnose("m", splits(), **options).to_dict()["retraining"]
    assert found["f1"] == found["diagnostic_f1"]["base"] == 1
    attention = [r["attention"] for r in diagnose("m", splits(), adversaries=0).documents]
    expected = np.mean([jensenshannon(a, np.ones(len(a))) ** 2 for a in attention])
    assert found["uniform"]["jsd"] == pytest.approx(expected, abs=1e-5)
    assert found["seeds"]["models"][0] != found["seeds"]["models"][1]
    assert found["adversaries"][-1]["jsd"] > found["seeds"]["jsd"]
    assert "Tests that retrain the model" in Path("out/report.html").read_text()
    written = {path: path.stat().st_mtime_ns for path in Path("out").glob("*.safetensors")}
    assert diagnose("m", splits(), **options).to_dict()["retraining"] == found
    assert {path: path.stat().st_mtime_ns for path in written} == written


def test_the_reproduction_command(glove, script, few_steps):
    Path("data/sst2").mkdir(parents=True)
    for name, documents in splits().items():
        rows = [json.dumps({"text": each.text, "label": each.label}) for each in documents]
        Path(f"data/sst2/{name}.jsonl").write_text("\n".join(rows))
    command = ["examples/attention/reproduce.py", "data", "work"]
    script(*command, "--vectors", glove, "--dataset", "sst2", "--epochs", "1")
    assert Path("work/table.md").read_text().count("| SST |") == 3


def test_other_results_and_files_are_kept(bilstm, monkeypatch):
    def run(out="out", **options):
        return diagnose(classifier, reviews(4), adversaries=0, out=out, **options).to_dict()

    def contents():
        return {path.name: path.read_bytes() for path in Path("out").iterdir()}

    classifier = xgame.load_classifier(bilstm)
    monkeypatch.setattr(classifier, "fingerprint", lambda: None)
    run(), run()
    before = contents()
    with torch.no_grad():
        for weight in classifier.network.parameters():
            weight *= 0.5
    with pytest.raises(XgameError, match="These are in out-2"):
        run()
    with pytest.raises(XgameError, match="--overwrite"):
        run(epsilon=0.2)
    with lock_folder(Path("out")), pytest.raises(XgameError, match="Another xgame is working"):
        run()
    assert contents() == before
    assert json.loads(Path("out-2/attention.json").read_text())["run"] == "out-2"
    assert run(epsilon=0.2, overwrite=True) == json.loads(contents()["attention.json"])
    Path("out/report.html").write_text("mine")
    with pytest.raises(XgameError, match="left as it is"):
        run(epsilon=0.2)
    assert contents()["report.html"] == b"mine"
    Path("attention.jsonl.gz").write_text("mine")
    with pytest.raises(XgameError, match="different run"):
        run(".", overwrite=True)


@pytest.mark.parametrize("option", [{"precision": "bf16"}, {"label_map": "a=b"}])
def test_an_option_that_would_be_ignored_is_refused(option):
    with pytest.raises(UsageError, match=next(iter(option))):
        diagnose(Keywords(), reviews(4), **option)
