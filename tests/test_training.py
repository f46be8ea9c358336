"""``xgame train``, on texts whose one deciding word is planted."""

import json
import os
import re
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from tqdm import tqdm

import xgame
from conftest import exit_code, forked
from toys import BAD, FILLER, GOOD, by_name, reviews, scores
from xgame import Document, UsageError, XgameError
from xgame.testing import check_classifier, check_explainer
from xgame.toolkit import digest, progress
from xgame_models import train
from xgame_models._gates import Bernoulli
from xgame_models._joint_network import BANNED
from xgame_models._lock import lock_folder
from xgame_models._recipes import Shape, recipe_for
from xgame_models._validation import check_gates
from xgame_models._vectors import open_vectors

MODELS = [
    "bow",
    "bilstm",
    "bilstm:attention=entmax",
    "bilstm:attention=sparsemax",
    "cnn:attention=uniform",
    "average",
    "bernoulli",
    "hardkuma",
]


def labelled(count, seed=0, pairs=False, length=8):
    texts = reviews(count, seed, length)
    queries = [" ".join(FILLER[i % 7 : i % 7 + 1 + i % 3]) if pairs else None for i in range(count)]
    return [
        Document(t, q, ("neg", "pos")[i % 2])
        for i, (t, q) in enumerate(zip(texts, queries, strict=True))
    ]


def splits(count=200, **options):
    sizes = {"train": count, "validation": 60, "test": 100}
    return {name: labelled(n, seed, **options) for seed, (name, n) in enumerate(sizes.items())}


def save_csv(path, documents):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    rows = [
        ("id", "junk", "words", "label"),
        *((n, d.text[::-1], d.text, d.label) for n, d in enumerate(documents)),
    ]
    Path(path).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))


@pytest.mark.parametrize("pairs", [False, True])
@pytest.mark.parametrize("model", MODELS)
def test_saved_models_predict_as_trained_whatever_the_padding(glove, model, pairs):
    data = splits(60, pairs=pairs)
    small = "" if model in ("bow", "bernoulli", "hardkuma") else ":hidden=8"
    result = train(f"{model}:epochs=1{small}", data, "model", vectors=glove)
    classifier = xgame.load_classifier("model")
    documents = [
        *data["test"],
        Document("", data["test"][0].query),
        Document("dire", "" if pairs else None),
    ]
    together = classifier.predict(documents)
    alone = np.concatenate([classifier.predict([each]) for each in documents])
    np.testing.assert_allclose(together, alone, atol=1e-5)
    right = [
        classifier.labels[p.argmax()] == d.label
        for p, d in zip(together, data["test"], strict=False)
    ]
    assert np.mean(right) == result["accuracy"]["test"]
    assert sorted(p.name for p in Path("model").glob("*.*")) == [
        "weights.safetensors",
        "xgame-model.json",
    ]
    found = xgame.explain(classifier, data=data["test"][1:3], explainers="all", k=2)
    assert all(np.isfinite(scores(each)).all() for each in found)
    if not pairs:
        check_classifier(classifier)


@pytest.fixture(scope="module")
def sparse(glove, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sparse")
    result = train("bilstm:attention=sparsemax:epochs=3:lr=0.005", splits(), folder, vectors=glove)
    assert result["accuracy"] == {"validation": 1, "test": 1}
    return xgame.load_classifier(folder)


def test_a_word_unseen_in_training_gets_its_vector(sparse):
    found = xgame.explain(sparse, ["a superb old film", "a dire old film"], "topk-attention", k=1)
    assert [each.prediction for each in found] == ["pos", "neg"]
    (blank,) = xgame.explain(sparse, "a zzz old film", "topk-attention")
    chances = [each.probabilities["pos"] for each in (found[1], blank, found[0])]
    assert chances[0] + 0.02 < chances[1] < chances[2] - 0.02


def test_selective_attention_sends_the_words_with_any_attention(sparse, glove):
    text = "the long story of a good old town"
    weights, selective = xgame.explain(sparse, text, "topk-attention,selective-attention", k=1)
    assert scores(weights).sum() == pytest.approx(1)
    assert 0 in scores(weights)
    assert selective.message == sorted(np.array(text.split())[scores(weights) > 0])
    check_explainer("selective-attention", sparse)
    train("average:epochs=1", splits(20), "soft", vectors=glove)
    with pytest.raises(UsageError, match="needs sparse-attention"):
        xgame.explain("soft", text, "selective-attention")


def test_gradients_and_erasure_equal_the_network_by_hand(sparse):
    network, words = sparse.network, "a good film with a dull end".split()  # noqa: SIM905
    text = sparse.vocabulary.text(sparse.vocabulary.encode([words]), torch.device("cpu"))
    logits = network(text.reading(e := text.vectors.clone().requires_grad_()), None).logits
    (g,) = torch.autograd.grad(logits.max() - logits.min(), e)
    gradient, erasure = xgame.explain(sparse, " ".join(words), "topk-grad,erasure", k=3)
    np.testing.assert_allclose(scores(gradient), (e * g).sum(2)[0].detach(), atol=1e-4)
    for rank in (3, 2, 1):
        pick = int(network(text, None).weights.argmax())
        assert scores(erasure)[pick] == rank
        text.vectors[0, pick], text.mask[0, pick] = 0, False


@pytest.mark.parametrize(
    "model", ["bernoulli:sparsity=0.05:lr=0.002", "hardkuma:rate=0.12:lr=0.003"]
)
def test_rationalizers_find_the_planted_word_at_its_rate(glove, model, caplog):
    data = splits(400)
    assert train(f"{model}:epochs=14", data, "model", vectors=glove)["accuracy"]["test"] > 0.95
    found = xgame.explain("model", data=data["test"], explainers="rationale")
    assert "gates" not in caplog.text
    assert np.mean([bool({*GOOD, *BAD} & set(each.message)) for each in found]) > 0.95
    rate = np.mean([len(each.message) / len(each.words) for each in found])
    assert rate == pytest.approx(0.12, abs=0.04)  # The planted word is one in nine or ten.
    check_explainer("rationale", xgame.load_classifier("model"))


@pytest.mark.parametrize(
    ("model", "warning"),
    [("bernoulli:sparsity=5:lr=0.01", "are closed"), ("hardkuma:rate=0.99", "are open, so")],
)
def test_useless_gates_get_a_warning(glove, model, warning, caplog):
    train(f"{model}:epochs=2", splits(), "model", vectors=glove)
    assert warning in caplog.text


def test_gates_that_are_closed_in_most_documents_get_a_warning(caplog):
    network = recipe_for("bernoulli").network(Shape(2, 3, 5, False))
    check_gates(network, {"rate": 0.01, "empty": 0.2})
    assert not caplog.text
    check_gates(network, {"rate": 0.01, "empty": 0.84})
    assert "in 84% of the documents it selects no word" in caplog.text


def test_a_model_that_has_learnt_nothing_gets_a_warning(caplog):
    train("bow:lr=0.05", splits(), "learnt")
    assert "majority class" not in caplog.text
    alike = [Document(f"the film {n}", None, "pos" if n % 4 else "neg") for n in range(60)]
    train("bow", {"train": alike[:40], "validation": alike[40:]}, "constant")
    assert "always predicting the majority class gets 75.0%" in caplog.text


def test_steps_that_add_up_to_over_the_whole_do_not_overrun_the_bar():
    with progress("Training", 1) as advance:
        for _ in range(9):
            advance(1 / 9)
        assert [bar.n for bar in tqdm._instances if bar.desc == "Training"] == [1]


def test_joint_faces_a_fresh_layperson_and_sends_no_stop_word(sparse):
    run = xgame.evaluate(sparse, splits(300), "joint:epochs=6", k=2, layperson="bow")
    assert by_name(run)["joint:epochs=6"]["beats_random"]
    sent = {word for each in run.documents() for word in each["explanations"][0]["message"]}
    assert not sent & set(BANNED)
    assert set(GOOD) <= sent or set(BAD) <= sent  # Silence may stand for the other class.
    data = {"train": labelled(20), "test": ["the and of !"]}
    assert xgame.explain(sparse, data=data, explainers="joint:epochs=1")[0].message == []
    check_explainer("joint:epochs=1", sparse)


def test_joint_sees_the_prediction_ever_more_often(sparse, monkeypatch):
    from xgame_models._joint_network import JointNetwork

    seen, loss = [], JointNetwork.loss

    def spy(self, batch, access, states):
        success, imitation = loss(self, batch, access, states)
        seen.append((access, imitation.item()))
        return success, imitation

    monkeypatch.setattr(JointNetwork, "loss", spy)
    xgame.explain(sparse, data=labelled(100), explainers="joint:epochs=3")
    access, imitation = np.array(seen).T
    np.testing.assert_allclose(access, np.arange(len(seen)) / len(seen) * 0.2)
    assert 0 < imitation[-1] < imitation[0]


def test_joint_learns_to_use_the_prediction_which_the_papers_network_is_too_slow_to_do(glove):
    """Each text has a good and a bad word, so only the prediction tells which of them to send."""
    generator = np.random.default_rng(0)
    texts = [
        " ".join([*generator.permutation([GOOD[0], BAD[0], *generator.choice(FILLER, 6)])])
        for _ in range(500)
    ]

    def arbitrary(texts):
        return [0.1 + 0.8 * (digest(text) % 2) for text in texts]

    usual = f"joint:vectors={glove}:faithfulness=0:access=1:k=1:epochs=4:batch=8"
    explainers = {"ours": usual, "paper": f"{usual}:prediction_gain=1:message_gain=1"}
    data = {"train": texts[:400], "test": texts[400:]}
    found = by_name(xgame.evaluate(arbitrary, data, explainers, k=1, layperson="bow", metric="csr"))
    assert found["ours"]["csr"] > 0.95
    assert found["paper"]["csr"] < 0.75
    assert found["ours"]["checks"]["encodes-label"] == "failed"


@pytest.mark.parametrize("model", ["bilstm:attention=sparsemax", "bernoulli", "hardkuma"])
@pytest.mark.parametrize("pairs", [False, True])
def test_bf16_changes_the_steps_and_leaves_the_weights_in_fp32(model, pairs, glove):
    for precision in ("fp32", "bf16"):
        name = f"{model}:epochs=1:precision={precision}"
        train(name, splits(40, pairs=pairs), precision, vectors=glove)
    full, half = (xgame.load_classifier(name) for name in ("fp32", "bf16"))
    assert {each.dtype for each in half.network.parameters()} == {torch.float32}
    documents = labelled(10, pairs=pairs)
    assert 0 < np.abs(full.predict(documents) - half.predict(documents)).mean() < 0.1


@pytest.mark.parametrize("encoder", ["bilstm", "cnn", "average"])
def test_a_small_model_learns_its_vectors_from_random_ones(encoder):
    name = f"{encoder}:tune=true:hidden=8:scaled=false:lr=0.02:batch=16:epochs=6"
    data = splits(pairs=True)
    accuracy = train(name, data, "model", vectors="random:12")["accuracy"]["test"]
    assert accuracy > 0.9
    model = xgame.load_classifier("model")
    assert model.network.encoder.size == (16 if encoder == "bilstm" else 8)
    assert model.network.scorer.scale == 1
    assert np.mean(model.predict(data["test"]).argmax(axis=1) == np.arange(100) % 2) == accuracy


def test_with_two_samples_a_documents_difficulty_does_not_move_its_gates():
    def gradient(samples, difficulty):
        scores = torch.zeros(4, 2, 1, requires_grad=True)
        gates = torch.tensor([[1.0, 0], [1, 0], [0, 1], [0, 1]])  # Two draws of two documents.
        errors = torch.tensor([0.0, 0, 1, 1]) + torch.tensor([difficulty, 0] * 2)
        Bernoulli(0.01, samples).loss(errors, 0, scores, gates, gates >= 0).backward()
        return scores.grad[..., 0]

    torch.testing.assert_close(gradient(2, 0.0), gradient(2, 5.0))
    assert not torch.allclose(gradient(1, 0.0), gradient(1, 5.0))
    assert (gradient(2, 5.0).sign() == torch.tensor([-1, 1])).all()  # The first word helps.


def test_bernoulli_trains_on_two_samples_of_single_texts_only(glove):
    name = "bernoulli:samples=2:lr=0.003:epochs=6"
    assert train(name, splits(), "model", vectors=glove)["accuracy"]["test"] > 0.9
    with pytest.raises(UsageError, match="single texts"):
        train(name, splits(20, pairs=True), "pairs", vectors=glove)


def test_random_vectors_depend_on_the_word_alone():
    vectors = open_vectors("random:3")
    both = vectors.lookup(["garden", "office"])
    np.testing.assert_array_equal(both[1:], vectors.lookup(["office"]))
    np.testing.assert_allclose(
        both[0], [0.9041, -1.2538, -0.1926], atol=1e-4
    )  # Saved models rely on these numbers.


@pytest.mark.parametrize(
    ("model", "vectors", "said"),
    [
        ("bilstm:precision=fp16", "random:4", "fp32 or bf16"),
        ("bilstm:hidden=1", "random:4", "2 or more"),
        ("bilstm", "random:wide", "as in random:50"),
        ("bilstm", "random:0", "as in random:50"),
        ("translator:hidden=32", "random:4", "Drop :hidden="),
    ],
)
def test_impossible_sizes_and_precisions_are_refused(model, vectors, said):
    with pytest.raises(UsageError, match=said):
        train(model, splits(20), "model", vectors=vectors)


def test_the_papers_layperson_reads_the_order_of_the_query(glove):
    texts = reviews(100)
    documents = [Document(t, ("good bad", "bad good")[i // 2 % 2]) for i, t in enumerate(texts)]

    def by_order(texts, queries):
        return [0.9 if query.startswith("good") else 0.1 for query in queries]

    layperson = f"paper:vectors={glove}:batch=16:epochs=3"
    data = {"train": documents[:80], "test": documents[80:]}
    run = xgame.evaluate(by_order, data, "random", layperson=layperson, metric="csr")
    assert by_name(run)["no-words"]["csr"] == 1


def test_the_command_and_the_remembered_dataset(cli, glove, monkeypatch):
    for name, documents in splits().items():
        save_csv(f"set/{name}.csv", documents)
    command = ["train", "--model", "average:lr=0.01:epochs=3", "--data", "set", "--out", "model"]
    command += ["--text-column", "words", "--vectors", glove]
    result = json.loads(cli(*command, "--json").stdout)
    assert (result["out"], result["accuracy"]) == ("model", {"validation": 1, "test": 1})
    assert "100.0% on test" in cli(*command).stdout
    assert "differs in: seed" in cli(*command, "--seed", "1", code=1).stderr
    monkeypatch.chdir("model")
    summary = json.loads(
        cli("evaluate", "--classifier", ".", "--layperson", "toys:Votes", "--json").stdout
    )
    assert (summary["data"]["documents"], summary["classifier"]["accuracy"]) == (100, 1)


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        ("lstm", labelled(20), "Did you mean 'bilstm'"),
        ("bilstm:attention=hard", labelled(20), "softmax, entmax, sparsemax, uniform"),
        ("bow:epochs=0", labelled(20), "above 0"),
        ("bow:attention=entmax", labelled(20), "Unknown option"),
        ("bow", reviews(20), "labelled"),
        ("bow", labelled(40)[::2], "two or more classes"),
    ],
)
def test_bad_requests_write_nothing(model, data, message):
    with pytest.raises(XgameError, match=message):
        train(model, data, "model")
    assert not os.listdir()


def test_a_killed_training_goes_on_to_the_same_weights(glove):
    save_csv("data.csv", labelled(300))
    model = "hardkuma:epochs=5:batch=50"
    process = forked(lambda: train(model, "data.csv", "killed", vectors=glove, text_column="words"))
    while process.is_alive() and not Path("killed/checkpoint.safetensors").exists():
        time.sleep(0.01)
    process.kill()
    assert exit_code(process) == -signal.SIGKILL
    with pytest.raises(XgameError, match="has not finished"):
        xgame.load_classifier("killed")
    for out in ("killed", "whole"):
        assert (
            train(model, "data.csv", out, vectors=glove, text_column="words")["accuracy"]["test"]
            is None
        )
    weights = [Path(out, "weights.safetensors").read_bytes() for out in ("killed", "whole")]
    assert weights[0] == weights[1]


def test_training_stops_early_and_keeps_its_best_epoch(glove):
    data = splits()
    data["validation"] = [
        Document(d.text, label="pos" if d.label == "neg" else "neg") for d in data["validation"]
    ]
    result = train("bow:patience=2:lr=0.01:epochs=50", data, "model")
    history = json.loads(Path("model/xgame-model.json").read_text())["history"]
    assert len(history) == result["epochs"] < 10
    assert result["accuracy"]["validation"] == history[-3]["accuracy"] > history[-1]["accuracy"]


def test_a_model_refuses_other_vectors_damaged_weights_and_a_newer_format(glove):
    Path("mine.txt").write_text(Path(glove).read_text())
    train("average:epochs=1", splits(20), "model", vectors="mine.txt")
    card = json.loads(Path("model/xgame-model.json").read_text())
    del card["vectors_copy"]  # As in release 0.1.1.
    Path("other.txt").write_text("good " + "1 " * 8)
    for change, message in [
        ({"vectors": str(Path("other.txt").resolve())}, "are not those"),
        ({"vectors": "/gone.txt"}, "If they have moved"),
        ({"weights": "0"}, "damaged"),
        ({"format": 2}, "Upgrade xgame"),
    ]:
        Path("model/xgame-model.json").write_text(json.dumps(card | change))
        with pytest.raises(XgameError, match=message):
            xgame.load_classifier("model")


def test_the_reproduction_runs_and_resumes(glove, script):
    for name, documents in splits(pairs=True).items():
        Path("data/snli").mkdir(parents=True, exist_ok=True)
        rows = [
            {"premise": d.text, "hypothesis": d.query, "label": d.label, "highlights": [[0, 1]]}
            for d in documents[:24]
        ]
        Path(f"data/snli/{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    command = ["examples/paper/reproduce.py", "data", "work"]
    command += ["--vectors", glove, "--dataset", "snli", "--most-epochs", "4"]
    script(*command)
    tables = Path("work/tables.md").read_text()
    assert "| softmax | " in tables
    assert "not run" not in tables.partition("### Differences")[2].partition("###")[0]
    assert "not run" not in tables.partition("| Erasure")[2].partition("| Top-k softmax")[0]
    for row in ("Leave-one-out", "CSR, its own layperson", "As many random words"):
        assert re.search(rf"\| {row} \| \d", tables)
    assert "hypothesis alone" in tables
    assert "topk-attention" in Path("work/sweep.svg").read_text()
    written = {path: path.stat().st_mtime_ns for path in Path("work").rglob("*.json")}
    script(*command)
    assert {path: path.stat().st_mtime_ns for path in Path("work").rglob("*.json")} == written


@pytest.mark.parametrize("kind", ["file", "linked", "encoder"])
def test_a_model_needs_nothing_but_its_folder(kind, glove, bert_folder, monkeypatch):
    if kind == "linked":
        monkeypatch.setattr("xgame_models._copies._LINKED", 0)
    Path("mine").mkdir()
    copy, source = (shutil.copytree, bert_folder) if kind == "encoder" else (shutil.copy, glove)
    train("average:epochs=1", splits(20), "mine/model", vectors=copy(source, "mine/words"))
    documents = [Document("superb film"), Document("dire film")]  # Unseen in training.
    expected = xgame.load_classifier("mine/model").predict(documents)
    shutil.copytree("mine/model", "theirs")
    shutil.rmtree("mine")
    np.testing.assert_array_equal(xgame.load_classifier("theirs").predict(documents), expected)


def test_another_model_is_replaced_only_on_request(glove):
    def trained(**options):
        train("average:epochs=1", splits(20), "model", vectors="words.txt", **options)
        return Path("model/weights.safetensors").read_bytes()

    shutil.copy(glove, "words.txt")
    first = trained()
    Path("words.txt").write_text(Path(glove).read_text().replace(" 2.0", " 3.0"))
    with pytest.raises(XgameError, match=r"differs in: vectors.*--overwrite"):
        trained()
    with lock_folder(Path("model")), pytest.raises(XgameError, match="Another xgame is working"):
        trained(overwrite=True)
    assert first != trained(overwrite=True) == trained()
    xgame.load_classifier("model")
    Path("model/xgame-model.json").unlink()
    with pytest.raises(XgameError, match="not from 'xgame train'"):
        trained(overwrite=True)


def test_options_are_honoured_or_refused():
    train("bow:epochs=1", splits(20), "given", batch_size=3)
    train("bow:epochs=1:batch=3", splits(20), "typed")
    train("bow:epochs=1", splits(20), "usual")
    given, typed, usual = (
        Path(name, "weights.safetensors").read_bytes() for name in ("given", "typed", "usual")
    )
    assert given == typed != usual
    for model, option in [
        ("bow:batch=2", {"batch_size": 3}),
        ("bow", {"precision": "bf16"}),
        ("bow", {"labels": "a,b"}),
        ("translator", {"vectors": "words.txt"}),
        ("translator", {"label_map": "a=b"}),
    ]:
        with pytest.raises(UsageError, match=next(iter(option))):
            train(model, splits(20), "refused", **option)
    assert not Path("refused").exists()


def test_a_model_reads_chinese_as_it_was_trained_to():
    texts = {"pos": "这部电影很好", "neg": "这部电影很差"}
    data = [Document(f"{n} {texts[label]}", label=label) for n in range(60) for label in texts]
    train("bow", data, "m")
    (words,) = xgame.load_classifier("m").tokenize([Document(texts["pos"])])
    card = json.loads(Path("m/xgame-model.json").read_text())
    del card["dictionary"]  # As release 0.1.1 wrote it.
    Path("m/xgame-model.json").write_text(json.dumps(card))
    (letters,) = xgame.load_classifier("m").tokenize([Document(texts["pos"])])
    assert (len(words.ids), len(letters.ids)) == (4, 6)
