"""Regression, tagging and answering on Hugging Face models, against the library called directly."""

import copy
import json
import pickle
from pathlib import Path

import numpy as np
import peft
import pytest
import torch
import transformers
from safetensors.torch import save_file
from scipy.special import expit, logit
from transformers import AutoModel
from transformers import AutoModelForQuestionAnswering as ForAnswers
from transformers import AutoModelForTokenClassification as ForTags

import tiny
import xgame
from toys import figures, reviews, scores
from xgame import Document, UsageError, XgameError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FAMILIES = ["bert", "roberta", "gpt2"]
TEXTS = ["the old actor was unbelievably good in town", "a dull film . It's  $3, café 😀 roads"]
QUERY = "a good plot"
TAGS = dict(enumerate(["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]))


def tagger(family="bert"):
    return tiny.build(family, ForTags, id2label=TAGS)


def bi_encoder(family="bert", pooling=None, dense=False, **settings):
    """The folder, as sentence-transformers writes it."""
    folder = Path(tiny.save("bi", *tiny.build(family, AutoModel)))
    files = {"Pooling/config.json": pooling or {"pooling_mode_mean_tokens": True}}
    kinds = ["Transformer", "Pooling", *["Dense"] * dense]
    files["modules.json"] = [
        {"path": kind * (kind != "Transformer"), "type": f"sentence_transformers.models.{kind}"}
        for kind in kinds
    ]
    files["sentence_bert_config.json"] = {"max_seq_length": settings.pop("limit", 128)}
    files["config_sentence_transformers.json"] = settings
    files["Dense/config.json"] = {"activation_function": "torch.nn.modules.activation.Tanh"}
    for name, value in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(value))
    weights = {"linear.weight": torch.eye(16)[:4] * 2, "linear.bias": torch.ones(4)}
    save_file(weights, folder / "Dense/model.safetensors")
    return str(folder)


@torch.no_grad()
def plain(pair, *segments, **options):
    model, words = pair
    return model(**words(*segments, return_tensors="pt", **options))


def without(text, word):
    return " ".join(text[: word["start"]].split() + text[word["end"] :].split())


@pytest.mark.parametrize("family", FAMILIES)
def test_a_regressor_gives_the_plain_models_output(family):
    pair = tiny.build(family, num_labels=1, problem_type="regression")
    found = xgame.explain(pair, TEXTS, "topk-grad")
    expected = [plain(pair, text).logits.item() for text in TEXTS]
    assert [each.score for each in found] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("side", ["text", "query"])
@pytest.mark.parametrize("text_first", [False, True])
def test_a_ranker_reads_the_query_first_whichever_side_is_explained(side, text_first):
    pair, order = tiny.build("bert", num_labels=1), -1 if text_first else 1
    options = {"query": QUERY, "task": f"regression:side={side}", "text_first": text_first}
    (found,) = xgame.explain(pair, TEXTS[0], "leave-one-out", **options)

    def score(own):
        segments = (QUERY, own) if side == "text" else (own, TEXTS[0])
        return plain(pair, *segments[::order]).logits.item()

    whole = TEXTS[0] if side == "text" else QUERY
    expected = [score(whole) - score(without(whole, word)) for word in found.words]
    assert found.score == pytest.approx(score(whole), abs=1e-4)
    assert scores(found) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("column", "order"), [("question", 1), ("sentence2", -1)])
def test_a_regression_head_reads_a_question_first_and_any_other_text_second(column, order):
    pair = tiny.build("bert", num_labels=1, problem_type="regression")
    data, columns = [{"a": TEXTS[0], column: QUERY}], {"text_column": "a", "query_column": column}
    (found,) = xgame.explain(pair, data=data, explainers="random", **columns)
    assert found.score == pytest.approx(plain(pair, *(QUERY, TEXTS[0])[::order]).logits.item())


def test_a_ranker_stays_a_classifier_and_names_the_task(caplog):
    pair = tiny.build("bert", num_labels=1, sbert_ce_default_activation_function="Identity")
    assert xgame.load_classifier(pair).labels == ["0", "1"]
    folder = tiny.save("newer", *tiny.build("bert", num_labels=1))
    xgame.load_classifier(folder)
    assert caplog.text.count("--task regression") == 1
    Path(folder, "config_sentence_transformers.json").write_text('{"model_type": "CrossEncoder"}')
    xgame.load_classifier(folder)
    assert caplog.text.count("--task regression") == 2


def test_one_of_several_outputs_must_be_named():
    pair = tiny.build("bert", id2label={0: "joy", 1: "fear"}, problem_type="regression")
    with pytest.raises(UsageError, match="one of joy, fear"):
        xgame.load_classifier(pair)
    (found,) = xgame.explain(pair, "good", "random", labels="fear")
    assert found.score == pytest.approx(plain(pair, "good").logits[0, 1].item())


@pytest.mark.parametrize(
    ("family", "pooling", "pool"),
    [
        ("bert", {"pooling_mode_mean_tokens": True}, lambda h: h.mean(0)),
        ("roberta", {"pooling_mode_cls_token": True}, lambda h: h[0]),
        ("gpt2", {"pooling_mode": ["lasttoken", "max"]}, lambda h: torch.cat([h[-1], h.amax(0)])),
    ],
)
def test_a_bi_encoder_pools_as_its_files_say(family, pooling, pool):
    pair, folder = tiny.build(family, AutoModel), bi_encoder(family, pooling)
    found = xgame.explain(folder, data=[Document(t, QUERY) for t in TEXTS], explainers="grad-norm")
    query, *texts = (pool(plain(pair, each).last_hidden_state[0]) for each in (QUERY, *TEXTS))
    expected = [torch.cosine_similarity(query, each, 0).item() for each in texts]
    assert [each.score for each in found] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("side", ["text", "query"])
def test_a_bi_encoders_prompts_dense_layer_limit_and_similarity(side, caplog):
    prompts = {"query": "new ", "passage": "old "}
    folder = bi_encoder(dense=True, limit=8, prompts=prompts, similarity_fn_name="dot")
    pair, task = tiny.build("bert", AutoModel), f"regression:side={side}"

    def vector(text):
        states = plain(pair, text, truncation=True, max_length=8).last_hidden_state
        return torch.tanh(2 * states[0].mean(0)[:4] + 1)

    (found,) = xgame.explain(folder, TEXTS[0], "leave-one-out", query=QUERY, task=task)
    query, text = vector(f"new {QUERY}"), vector(f"old {TEXTS[0]}")
    assert found.score == pytest.approx((query @ text).item(), abs=1e-5)
    assert "runcated" in caplog.text
    if side == "query":
        fall = (query - vector("new a plot")) @ text
        assert scores(found)[1] == pytest.approx(fall.item(), abs=1e-5)


class SentenceTransformer(torch.nn.Sequential):
    """As much of the library's class as xgame uses."""

    def __init__(self, shift):
        super().__init__(torch.nn.Module(), Mean())
        self[0].auto_model, self[0].tokenizer = tiny.build("bert", AutoModel)
        self.shift = shift

    def encode(self, texts, **_):
        pair = self.eval()[0].auto_model, self[0].tokenizer
        return [plain(pair, t).last_hidden_state[0].mean(0).numpy() + self.shift for t in texts]

    similarity_pairwise = staticmethod(torch.cosine_similarity)


class Mean(torch.nn.Module):
    def forward(self, features):
        mask = features["attention_mask"][..., None]
        return {"sentence_embedding": (features["token_embeddings"] * mask).sum(1) / mask.sum(1)}


@pytest.mark.parametrize("shift", [0, 1])
def test_a_sentence_transformer_is_a_black_box_unless_its_vectors_are_reproduced(shift):
    model = SentenceTransformer(shift)
    task = xgame.load_classifier(model)
    assert isinstance(task, xgame.TokenTask) == (not shift)
    (found,) = xgame.explain(task, TEXTS[0], "leave-one-out", query=QUERY)
    assert model.training
    a, b = torch.tensor(np.array(model.encode([TEXTS[0], QUERY])))
    assert found.score == pytest.approx(torch.cosine_similarity(a, b, 0).item(), abs=1e-5)


def entities(pipeline, text):
    found = [(e["entity_group"], text[e["start"] : e["end"]].strip(), e) for e in pipeline(text)]
    return [(tag, own, pytest.approx(e["score"], abs=1e-4)) for tag, own, e in found if own]


@pytest.mark.parametrize("family", [*FAMILIES, "xlm-roberta"])
def test_entities_and_their_scores_are_the_pipelines(family):
    model, words = tagger(family)
    model.classifier.bias.data[0] -= 2 * (family == "xlm-roberta")  # Or it finds none.
    for how in ("simple", "first", "average", "max"):
        pipeline = transformers.pipeline("ner", model, tokenizer=words, aggregation_strategy=how)
        found = xgame.explain(pipeline, TEXTS, "grad-norm")
        assert len(found) > 1
        assert [(e.prediction, e.target["text"], expit(e.score)) for e in found] == [
            each for text in TEXTS for each in entities(pipeline, text)
        ]


def test_an_entity_is_followed_to_its_place_in_each_copy_and_masked_only_on_request():
    pair, text = tagger(), "the old actor was good in the town"
    pair[0].classifier.weight.data[[2, 4]], pair[0].classifier.bias.data[[2, 4]] = 0, -3

    def odds(words, place, label):
        return logit(plain(pair, " ".join(words)).logits[0, place + 1].softmax(0)[label].item())

    words = text.split()
    for task in ("tagging", "tagging:hide_entity=true"):
        found = xgame.explain(pair, text, "leave-one-out", task=task)
        assert len(found) > 1
        for each in found:
            at, label = len(text[: each.target["start"]].split()), {"PER": 1, "LOC": 3}
            copies = [(words[:i] + words[i + 1 :], at - (i < at)) for i in range(len(words))]
            copies[at] = (
                [*words[:at], "[MASK]" if "hide" in task else words[at], *words[at + 1 :]],
                at,
            )
            expected = [each.score - odds(*own, label[each.prediction]) for own in copies]
            assert scores(each) == pytest.approx(expected, abs=1e-4)


def test_a_target_names_entities_by_tag_or_text():
    task = xgame.load_classifier(tagger())
    every = [each.target for each in xgame.explain(task, TEXTS[0], "random")]
    for key in ("label", "text"):
        found = xgame.explain(task, TEXTS[0], "random", target=every[0][key].swapcase())
        assert [each.target for each in found] == [e for e in every if e[key] == every[0][key]]


def spans(pair, text, query=QUERY):
    """Each possible answer's probability, among the text's tokens and the first token."""
    encoded, output = pair[1](query, text, return_offsets_mapping=True), plain(pair, query, text)
    own = [i for i, side in enumerate(encoded.sequence_ids()) if side == 1]
    starts, ends = (each[0, [*own, 0]].softmax(0) for each in output.to_tuple()[:2])
    pieces = [encoded["offset_mapping"][i] for i in own]
    worded = [i for i, (a, b) in enumerate(pieces) if text[a:b].strip()]
    found = [
        ((starts[i] * ends[j]).item(), text[pieces[i][0] : pieces[j][1]].strip())
        for i in worded
        for j in worded
        if 0 <= j - i < 30
    ]
    return sorted(found, reverse=True)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_answer_is_the_plain_models_likeliest_span(family):
    pair = tiny.build(family, ForAnswers)
    found = xgame.explain(pair, data=[Document(t, QUERY) for t in TEXTS], explainers="grad-norm")
    for each, text in zip(found, TEXTS, strict=True):
        chance, answer = spans(pair, text)[0]
        assert (each.prediction, each.score) == (answer, pytest.approx(logit(chance), abs=1e-4))


def test_a_given_answer_is_explained_and_never_hidden():
    pair, text = tiny.build("bert", ForAnswers), "the old actor was good in town"
    (found,) = xgame.explain(pair, text, "leave-one-out", query=QUERY, target="Actor was")

    def odds(text):
        return next((logit(p) for p, own in spans(pair, text) if own == "actor was"), found.score)

    assert found.target == {"label": None, "text": "actor was", "start": 8, "end": 17}
    expected = [odds(text) - odds(without(text, word)) for word in found.words]
    assert scores(found) == pytest.approx(expected, abs=1e-4)
    with pytest.raises(UsageError, match="'city' is not in the text"):
        xgame.explain(pair, text, "random", query=QUERY, target="city")
    data = [Document(text, QUERY, target=each) for each in ("city", "town")]
    assert [e.prediction for e in xgame.explain(pair, data=data, explainers="random")] == ["town"]


def test_an_answer_beyond_the_limit_is_found_and_entities_there_get_a_notice(caplog):
    model, words = tiny.build("bert", ForAnswers, max_position_embeddings=32, num_hidden_layers=0)
    table = model.bert.embeddings.word_embeddings.weight.data
    table[words.vocab["night"]] = 50 * torch.eye(16)[0]
    model.qa_outputs.weight.data = 5 * torch.eye(16)[[0, 0]]
    text = "the film was long . " * 20 + "night " + "the end . " * 9
    for target in (None, "night"):
        (found,) = xgame.explain((model, words), text, "grad-norm", query=QUERY, target=target)
        assert (found.prediction, found.target["start"]) == ("night", 400)
        assert found.words[0]["score"] is None
    assert "overlapping windows" in caplog.text
    with pytest.raises(XgameError, match="leaves no room"):
        xgame.explain((model, words), text, "grad-norm", query=text)
    short = tiny.build("bert", ForTags, id2label=TAGS, max_position_embeddings=16)
    xgame.explain(short, text, "random")
    assert "finds no entity beyond" in caplog.text


def test_attention_is_read_from_the_decisions_own_tokens():
    text = "the old actor was good in town"
    for pair, query, target in (
        (tiny.build("bert", ForTags, id2label=TAGS, attn_implementation="eager"), None, None),
        (tiny.build("bert", ForAnswers, attn_implementation="eager"), QUERY, "actor was good"),
    ):
        found = xgame.explain(pair, text, "topk-attention", query=query, target=target)[-1]
        encoded = pair[1](*filter(None, (query, text)), return_tensors="pt")
        weights = pair[0](**encoded, output_attentions=True).attentions[-1][0].mean(0)[-8:-1, -8:-1]
        own = [found.target["start"] <= w["start"] < found.target["end"] for w in found.words]
        rows = np.flatnonzero(own)[[0, -1] if query else slice(None)]
        expected = np.where(own, 0, weights[rows].mean(0).detach())
        assert scores(found) == pytest.approx(expected, abs=1e-5)


MODELS = {
    "tagger": lambda: tiny.save("model", *tagger()),
    "answerer": lambda: tiny.save("model", *tiny.build("bert", ForAnswers)),
    "scorer": lambda: tiny.save("model", *tiny.build(num_labels=1, problem_type="regression")),
    "bi-encoder": bi_encoder,
}


@pytest.mark.parametrize("kind", MODELS)
def test_every_explainer_runs(kind):
    task, text = xgame.load_classifier(MODELS[kind]()), "a good film . the end"
    query = None if kind == "tagger" else QUERY
    target = xgame.explain(task, text, "random", query=query)[0].target["text"]
    target = "film" if kind == "answerer" else target
    for unit in ("word", "sentence"):
        found = xgame.explain(task, text, "all", query=query, target=target, unit=unit)
        assert {"layer-grad", "attention-knockout", "attention-rollout"} < {
            each.explainer for each in found
        }
        assert all(np.isfinite(scores(each)).all() for each in found)


@pytest.mark.parametrize("kind", MODELS)
def test_the_cache_workers_and_the_audit(kind):
    class Pickling:
        def map(self, job, shards):
            return [pickle.loads(pickle.dumps(job))(copy.deepcopy(each)) for each in shards]

    folder, query = MODELS[kind](), None if kind == "tagger" else QUERY
    data = [Document(text, query) for text in reviews(24, length=6)]
    options = {"k": 1, "audit": True, "metric": "fidelity:documents=10:copies=8"}
    options |= {"task": "answering:max_tokens=2"} if kind == "answerer" else {}
    first = xgame.evaluate(folder, data, "layer-grad", executor=Pickling(), cache=False, **options)
    runs = [xgame.evaluate(folder, data, "layer-grad", **options) for _ in range(2)]
    assert figures(runs[0]) == figures(runs[1])
    assert xgame.load_classifier(folder).fingerprint()
    ours, theirs = (run.results[0]["metrics"]["fidelity"]["value"] for run in (runs[0], first))
    assert ours == pytest.approx(theirs, abs=1e-4)


def test_an_adapter_of_a_tagger_on_a_base_without_a_head():
    base = tiny.save("base", *tiny.build("bert", AutoModel))
    settings = peft.LoraConfig(task_type="TOKEN_CLS", target_modules=["query"])
    model = peft.get_peft_model(ForTags.from_pretrained(base, id2label=TAGS), settings).eval()
    model.save_pretrained("adapter")
    ours = xgame.explain("adapter", TEXTS, "random", labels=TAGS.values())
    theirs = xgame.explain(model, TEXTS, "random")
    assert [(e.target, e.score) for e in ours] == [(e.target, e.score) for e in theirs] != []


@pytest.mark.parametrize(
    ("kind", "flags", "message"),
    [
        ("scorer", "--task tagging", "For tagging, use a token classification model"),
        ("tagger", "--task answering", "with --task tagging"),
        ("tagger", "--task regression", "with --task tagging"),
        ("tagger", "--task tagging:aggregation=mean", "one of simple, first"),
        ("answerer", "", "Give --query"),
        ("bi-encoder", "", "Give --query"),
        ("bi-encoder", "--task classification", "is a bi-encoder"),
        ("scorer", "--target 3", "Drop --target"),
        ("scorer", "--task regression:side=query", "no query to explain"),
    ],
)
def test_misuse_gets_one_message(cli, kind, flags, message):
    result = cli("explain", "a film", "--classifier", MODELS[kind](), *flags.split(), code=2)
    assert message in " ".join(result.stderr.split())


@pytest.mark.parametrize("problem", [None, "regression"])
def test_a_ranker_without_a_query_gets_a_notice(problem, caplog):
    pair = tiny.build("bert", num_labels=1, problem_type=problem)
    xgame.explain(pair, TEXTS[0], "random", task="regression", query=QUERY)
    assert "no query" not in caplog.text
    xgame.explain(pair, TEXTS[0], "random", task="regression")
    assert ("no query" in caplog.text) == (problem is None)
