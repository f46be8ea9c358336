import json
import pickle
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import sacrebleu
import torch
import transformers
from captum import attr

import tiny
import xgame
from toys import FILLER, by_name, figures
from xgame import Tokens, UsageError, XgameError
from xgame_hf import EncoderDecoder
from xgame_models import train
from xgame_translation import evaluate, explain

WORDS = FILLER[:12]


def sentences(count, seed=0):
    generator = np.random.default_rng(seed)
    return [" ".join(generator.choice(WORDS, 5 + n % 3)) for n in range(count)]


class WordForWord:
    """Writes each word backwards, in upper case."""

    translated = 0

    def fingerprint(self):
        return "1"

    def tokenize(self, texts):
        ids = (np.array([WORDS.index(word) for word in text.split()]) for text in texts)
        return list(map(Tokens, ids, map(xgame.word_spans, texts)))

    def translate(self, tokens, limits):
        self.translated += len(tokens)
        return [each.ids.tolist() for each in tokens]

    def pieces(self, ids):
        return [WORDS[each][::-1].upper() + "<b>" for each in ids]

    def text(self, ids):
        return " ".join(self.pieces(ids))


class Alignment:
    def explain(self, view):
        return [np.eye(len(words)) for words in view.words]


class Spy:
    """Guesses from a one-word message alone, and notes all that it is shown."""

    seen = []

    def fit(self, lessons, seed):
        self.seen.append(lessons)
        self.known = {
            m: t for each in lessons for m, t in zip(each.messages, each.tokens, strict=True)
        }
        return self

    def predict(self, rounds):
        self.seen.append(rounds)
        return [self.known.get(each.words, "?") for each in rounds]


@pytest.mark.parametrize("ordered", ["false", "true"])
def test_the_true_alignment_conveys_all_and_random_little(ordered, glove):
    data = {"train": sentences(160), "test": sentences(40, 1)}
    layperson = f"paper:vectors={glove}:ordered={ordered}:epochs=8"
    run = evaluate(WordForWord(), data, Alignment, k=[0, 1], layperson=layperson)
    rows = by_name(run)
    assert rows["Alignment"]["csr"] > 0.95
    assert rows["random"]["csr"] < 0.4
    assert rows["no-words"]["csr"] < 0.2
    assert rows["Alignment"]["beats_random"] is rows["Alignment"]["beats_no_words"] is True
    assert run.conclusion["best"] == ["Alignment"]


def test_the_layperson_never_sees_the_token_that_it_must_guess():
    Spy.seen.clear()
    run = evaluate(WordForWord(), sentences(30), Alignment, k=3, layperson=Spy())
    documents, calls = list(run.documents()), iter(Spy.seen)
    for fold in range(5):
        own = [tuple(each["output"]) for each in documents if each["fold"] == fold]
        lessons = next(calls)
        assert len(lessons) == 30 - len(own)
        assert not {each.tokens for each in lessons} & set(own)
        for step in range(max(map(len, own))):
            expected = sorted(output[:step] for output in own if step < len(output))
            assert sorted(each.earlier for each in next(calls)) == expected
    assert all(list(r.words) == sorted(r.words) for c in Spy.seen for r in c if hasattr(r, "words"))


def test_csr_is_pooled_over_tokens_and_copies_of_a_sentence_add_no_certainty():
    once, twice = (
        evaluate(WordForWord(), sentences(40) * n, [], k=1, layperson=Spy()) for n in (1, 2)
    )
    hits = [
        guess == token
        for each in once.documents()
        for sent in each["explanations"]
        if sent["explainer"] == "random"
        for guess, token in zip(sent["guesses"], each["output"], strict=True)
    ]
    row = by_name(once)["random"]
    assert (row["csr"], row["tokens"], row["documents"]) == (np.mean(hits), len(hits), 40)
    assert np.ptp(by_name(twice)["random"]["csr_interval"]) > 0.85 * np.ptp(row["csr_interval"])


def test_it_decodes_once():
    first, second = WordForWord(), WordForWord()
    runs = [
        evaluate(each, sentences(20), Alignment, k=1, layperson=Spy()) for each in (first, second)
    ]
    assert (first.translated, second.translated) == (20, 4)  # Those check the cache.
    assert figures(runs[0]) == figures(runs[1])


@pytest.mark.parametrize("family", ["t5", "bart"])
def test_hugging_face_scores_equal_the_plain_model_and_captum(family):
    model, words = tiny.build(family, transformers.AutoModelForSeq2SeqLM)
    model.generation_config.suppress_tokens = [2]  # Or it might end at once.
    model.generation_config.forced_eos_token_id = None
    names = "topk-attention:layer=0:heads=1,topk-grad,leave-one-out"
    attention, gradient, occlusion = explain((model, words), "a film", names, k=9, prefix="good ")
    assert {word for step in attention["messages"] for word in step} == {"a", "film"}
    inputs = words("good a film", return_tensors="pt")
    token = words.convert_tokens_to_ids(attention["output"][2])
    start = [model.generation_config.decoder_start_token_id]
    earlier = torch.tensor([start + words.convert_tokens_to_ids(attention["output"][:2])])
    last = [
        i
        for i in range(inputs["input_ids"].shape[1])
        if inputs.token_to_chars(i) and inputs.token_to_chars(i).end > 6
    ]

    def odds(**given):
        logits = model(**given, decoder_input_ids=earlier).logits[:, 2].double()
        return logits.softmax(1)[:, token].logit()

    model.set_attn_implementation("eager")
    plain = model(**inputs, decoder_input_ids=earlier, output_attentions=True)
    assert attention["scores"][2][1] == pytest.approx(
        plain.cross_attentions[0][0, 1, 2, last].sum().item(), abs=1e-5
    )
    embeddings = (
        model.get_encoder().get_input_embeddings()(inputs["input_ids"]).detach().requires_grad_()
    )
    expected = attr.InputXGradient(lambda e: odds(inputs_embeds=e)).attribute(embeddings)
    assert gradient["scores"][2][1] == pytest.approx(expected[0, last].sum().item(), abs=1e-4)
    drop = odds(**inputs) - odds(**words("good a", return_tensors="pt"))
    assert occlusion["scores"][2][1] == pytest.approx(drop.item(), abs=1e-4)


def test_hugging_face_results_do_not_depend_on_the_batch():
    parts = tiny.build("t5", transformers.AutoModelForSeq2SeqLM)
    parts[0].generation_config.suppress_tokens = [2]  # So each output is cut at its own limit.
    *others, document = evaluate(parts, sentences(10), "all", k=1, layperson=Spy()).documents()
    assert len(document["output"]) < max(len(each["output"]) for each in others)
    for alone in explain(parts, document["text"], "all"):
        assert alone["output"] == document["output"]
        np.testing.assert_allclose(
            alone["scores"], document["scores"][alone["explainer"]], atol=1e-4
        )


def test_a_recurrent_translator_from_training_to_its_report(cli, visit):
    Path("pairs").mkdir()
    for seed, (name, count) in enumerate({"train": 400, "validation": 20, "test": 20}.items()):
        rows = [
            {"source": s, "target": " ".join(w[::-1] + "x" for w in s.split()[:4])}
            for s in sentences(count, seed)
        ]
        Path(f"pairs/{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    name = "translator:attention=sparsemax:epochs=8:batch=16"
    trained = json.loads(
        cli("train", "--model", name, "--data", "pairs", "--out", "m", "--json").stdout
    )
    assert trained["bleu"]["test"] > 60
    assert train(name, "pairs", "m") == trained
    command = ["translation", "--model", "m", "--layperson", "test_translation:Spy", "--limit", 40]
    found = json.loads(cli(*command, "--out", "run", "--json").stdout)
    rows = {(row["explainer"], row["k"]): row for row in found["results"]}
    assert {k for name, k in rows if name == "topk-grad"} == {1, 3, 5}
    assert rows["selective-attention", None]["mean_words"] < rows["all-words", None]["mean_words"]
    assert rows["topk-grad", 1]["csr"] > rows["random", 1]["csr"] + 0.1
    assert "output token" in cli(*command, "--out", "run").stdout
    page = visit("run/report.html", width=360)
    first = next(xgame.load("run").documents())
    assert page.locator(".map").first.locator("tbody th").all_inner_texts() == first["output"]
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    cli("report", "run", "--out", "t.tex")
    lines = cli(
        "explain", "--model", "m", "-k", 1, "--explainer", "topk-grad", first["text"]
    ).stdout
    assert lines.startswith(f"topk-grad: {first['translation']}\n")
    assert "holds a translator" in cli("evaluate", "--classifier", "m", code=2).stderr
    assert "xgame evaluate" in cli("study", "create", "run", "--out", "s", code=2).stderr


def test_markup_stays_text_and_bad_input_is_refused(visit):
    evaluate(WordForWord(), sentences(20), Alignment, k=1, layperson=Spy(), out="run")
    assert "<b>" in visit("run/report.html").inner_text(".map tbody th")

    class Flat:
        def explain(self, view):
            return [[1] * len(words) for words in view.words]

    with pytest.raises(XgameError, match="a row for each output token"):
        evaluate(WordForWord(), sentences(20), Flat, layperson=Spy())
    with pytest.raises(UsageError, match="needs attention"):
        evaluate(WordForWord(), sentences(20), "topk-attention", layperson=Spy())
    with pytest.raises(UsageError, match="--data"):
        evaluate(WordForWord(), layperson=Spy())


def translator(family="t5"):
    """A random model that writes five tokens."""
    model, words = tiny.build(family, transformers.AutoModelForSeq2SeqLM)
    model.generation_config.update(min_new_tokens=5, sequence_bias=[[[2], 100.0]])
    return model, words


def test_faithfulness_equals_the_plain_model_on_texts_with_words_removed():
    model, words = parts = translator()
    data = {"train": sentences(10, 1), "test": [" ".join(s.split()[:3]) for s in sentences(11)]}
    run = evaluate(parts, data, "topk-grad", k=1, layperson=Spy(), audit=True, prefix="good ")

    @cache
    def chances(kept, ids):
        earlier = torch.tensor([[model.generation_config.decoder_start_token_id, *ids[:-1]]])
        inputs = words(" ".join(["good", *kept]), return_tensors="pt")
        return model(**inputs, decoder_input_ids=earlier).logits[0, -1].softmax(0)[ids[-1]].item()

    falls = []
    for document in (each for each in run.documents() if each["fold"] is not None):
        source, ids = document["text"].split(), words.convert_tokens_to_ids(document["output"])
        for step, (place,) in enumerate(document["explanations"][0]["picks"], 1):
            texts = source, source[:place] + source[place + 1 :], [source[place]]
            whole, without, alone = (chances(tuple(each), tuple(ids[:step])) for each in texts)
            falls.append([whole - without, whole - alone])
    found = run.results[0]["audit"]["faithfulness"]
    measured = [found["comprehensiveness"], found["sufficiency"]]
    np.testing.assert_allclose(measured, np.mean(falls, axis=0), rtol=1e-3, atol=1e-6)
    checks = run.results[0]["checks"]
    assert (checks["encodes-label"], checks["ignores-model"]) == ("not-run", "passed")
    assert run.results[0]["neutral_csr"] is not None
    with pytest.raises(UsageError, match="cannot score a translation"):
        evaluate(WordForWord(), sentences(20), "leave-one-out", layperson=Spy())


def test_the_options_of_xgames_explainers_serve_a_translator():
    model, words = parts = tiny.build("bart", transformers.AutoModelForSeq2SeqLM)
    model.generation_config.suppress_tokens = [2]
    model.generation_config.forced_eos_token_id = None
    names = "leave-one-out,leave-one-out:rank=signed,leave-one-out:hide=mask"
    deleting, signed, masking = explain(parts, "a good film", names, k=3)
    for scores, message in zip(deleting["scores"], signed["messages"], strict=True):
        assert len(message) == sum(score > 0 for score in scores)
    inputs, start = (
        words("a good film", return_tensors="pt"),
        [[model.config.decoder_start_token_id]],
    )
    token = words.convert_tokens_to_ids(masking["output"][0])

    def odds(ids):
        logits = model(ids, decoder_input_ids=torch.tensor(start)).logits[0, 0].double()
        return logits.softmax(0)[token].logit().item()

    masked = inputs["input_ids"].clone()
    masked[0, inputs.char_to_token(2) : inputs.char_to_token(5) + 1] = words.mask_token_id
    assert masking["scores"][0][1] == pytest.approx(
        odds(inputs["input_ids"]) - odds(masked), abs=1e-4
    )


def test_a_translator_obeys_the_batch_size_and_recovers_from_lack_of_memory():
    parts, sizes, most = translator(), [], [64]

    def watch(_, __, keywords):
        sizes.append(len(keywords["input_ids"]))
        if sizes[-1] > most[0]:
            raise torch.OutOfMemoryError("CUDA out of memory")

    parts[0].encoder.register_forward_pre_hook(watch, with_kwargs=True)
    options = {"k": 1, "layperson": Spy(), "cache": False}
    data = [" ".join(each.split()[:3]) for each in sentences(12)]
    limited = evaluate(parts, data, "all", batch_size=7, **options)
    assert max(sizes) == 7
    most[0] = 9
    recovered = evaluate(parts, data, "all", **options)
    assert [row["csr"] for row in recovered.results] == [row["csr"] for row in limited.results]


def test_a_lower_precision_changes_no_translation_and_reports_agreement():
    parts, options = translator(), {"k": 3, "layperson": Spy()}
    exact, low, auto = (
        evaluate(parts, sentences(10), "topk-grad", precision=each, **options)
        for each in ("fp32", "bf16", "auto")
    )
    for a, b in zip(exact.documents(), low.documents(), strict=True):
        assert a["output"] == b["output"]
        assert a["scores"]["topk-grad"] != b["scores"]["topk-grad"]
    assert low.to_dict()["precision"]["top_words_agree"]["topk-grad"] > 0.7
    assert auto.to_dict()["precision"]["used"] in ("fp32", "bf16")


class Elsewhere:
    """An executor that hands the work over as a worker gets it."""

    def map(self, work, shards):
        return map(pickle.loads(pickle.dumps(work)), shards)


def test_workers_and_a_budget_change_no_result():
    options = {"explainers": "test_translation:Alignment", "k": 1, "layperson": Spy()}
    model, data = "test_translation:WordForWord", sentences(100)
    shared = evaluate(model, data, executor=Elsewhere(), cache=False, **options)
    assert figures(shared) == figures(evaluate(model, data, **options))
    hurried = evaluate(model, data, budget=0.001, **options)
    assert "as --limit 20 would" in hurried.to_dict()["notices"][-1]
    assert figures(hurried) == figures(evaluate(model, data, limit=20, **options))


@pytest.mark.parametrize(
    "command",
    [
        ["translation", "a film"],
        ["explain", "a film"],
        ["translation", "--data", "d.txt", "-k", 1, "--layperson", "test_translation:Spy"],
    ],
)
def test_revision_and_subfolder_reach_the_loader(command, cli, monkeypatch):
    seen = []

    def load(name, options, prefix):
        seen.append((options.revision, options.subfolder))
        return WordForWord()

    monkeypatch.setattr(EncoderDecoder, "load", load)
    Path("d.txt").write_text("\n".join(sentences(20)))
    cli(*command, "--model", "some/model", "--revision", "v2", "--subfolder", "de")
    assert seen == [("v2", "de")]


@pytest.mark.parametrize("option", [{"prompt": "a"}, {"label_map": "a=b"}, {"revision": "v2"}])
def test_an_option_that_does_not_apply_is_refused(option):
    with pytest.raises(UsageError, match=next(iter(option))):
        evaluate(WordForWord(), sentences(20), Alignment, k=1, layperson=Spy(), **option)
    with pytest.raises(UsageError, match=next(iter(option))):
        explain(WordForWord(), "a film", Alignment, **option)


def test_bleu_is_sacrebleus_on_words_with_hyphens():
    targets = {"red": "Ein rotes T-Shirt (neu), bitte.", "old": "Das alte Open-Air-Kino ist zu."}
    rows = [
        {"source": f"{word} {n % 5}", "target": targets[word]}
        for n in range(40)
        for word in targets
    ]
    data = {"train": rows, "validation": rows[:2], "test": rows[:2]}
    trained = train("translator:epochs=5:batch=8", data, "m")
    outputs = [explain("m", row["source"], "topk-attention")[0]["translation"] for row in rows[:2]]
    assert outputs == [target.lower() for target in targets.values()]
    expected = sacrebleu.corpus_bleu(outputs, [list(targets.values())], lowercase=True).score
    assert trained["bleu"]["test"] == pytest.approx(expected) == 100


def test_fixed_step_integrated_gradients_report_each_tokens_own_error():
    name = "integrated-gradients:steps=100"
    run = evaluate(translator("bart"), WORDS[:10], name, k=1, layperson=Spy(), metric="csr")
    assert run.results[0]["measures"]["convergence_error"]["max"] < 0.01
