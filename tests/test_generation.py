"""The task generation on tiny language models, against the plain model."""

import copy
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers
from tokenizers import decoders
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

import tiny
import toys
import xgame
from xgame import Document, UsageError, XgameError
from xgame.toolkit import Input
from xgame_generation import _language, _starts

CONTEXT = "Good film , not bad at all.\nIt is one pad of paper.\nNot at all good.\nIt is bad."
QUESTION = "is it good"
PROMPT = f"Context: {CONTEXT}\n\nQuestion: {QUESTION}\nAnswer:"
FAMILIES = ["gpt2", "llama", "t5"]
VARIANTS = {
    "bart": ("bart", {}),
    "eager": ("llama", {"attn_implementation": "eager"}),
    "grouped": ("llama", {"num_key_value_heads": 1}),
}


def build(name):
    if name == "window":
        words = tiny.tokenizer("llama")
        sizes = tiny.SIZES | {"num_key_value_heads": 1, "sliding_window": 24}
        torch.manual_seed(0)
        config = transformers.MistralConfig(vocab_size=len(words), **sizes)
        return AutoModelForCausalLM.from_config(config).eval(), words
    family, changes = VARIANTS.get(name, (name, {}))
    kind = AutoModelForSeq2SeqLM if family in ("t5", "bart") else AutoModelForCausalLM
    model, words = tiny.build(family, kind, **changes)
    model.generation_config.suppress_tokens = words.all_special_ids
    model.generation_config.forced_eos_token_id = None
    if family in ("llama", "t5"):
        words.backend_tokenizer.decoder = decoders.Metaspace()
    return model, words


@pytest.fixture(scope="module", params=[*FAMILIES, *VARIANTS, "window"])
def parts(request):
    return build(request.param)


@pytest.fixture(scope="module")
def llama():
    return build("llama")


def load(parts, task="generation", **options):
    return xgame.load_classifier(parts, task=task, **{"max_tokens": 6} | options)


def explain(task, explainer="leave-one-out", **options):
    return xgame.explain(task, CONTEXT, explainer, query=QUESTION, unit="sentence", **options)


def by_hand(model, prompt, answer, first=0, embeddings=None, **more):
    """The log-odds of the answer's tokens from ``first`` on, and the model's output."""
    if model.config.is_encoder_decoder:
        start = model.generation_config.decoder_start_token_id
        inputs = {"decoder_input_ids": torch.tensor([[start, *answer[:-1]]])}
        ids = prompt
    else:
        inputs, ids = {}, [*prompt, *answer[:-1]]
    if embeddings is None:
        output = model(input_ids=torch.tensor([ids]), **inputs, **more)
    else:
        rest = model.get_input_embeddings()(torch.tensor(ids))[len(prompt) :]
        output = model(inputs_embeds=torch.cat([embeddings, rest])[None], **inputs, **more)
    steps = output.logits[0, -len(answer) :].double().log_softmax(-1)
    chance = steps[range(len(answer)), answer][first:].sum().exp()
    return torch.log(chance / (1 - chance)), output


def prompt_and_units(task):
    document = Document(CONTEXT, QUESTION)
    (tokens,) = task.tokenize([document])
    return tokens.ids.tolist(), Input.of(document, tokens, "sentence").alignment().toarray()


def scores(explanation):
    return np.array([each["score"] for each in explanation.units])


def test_the_answer_is_the_greedy_one_and_leave_one_out_is_as_by_hand(parts):
    (model, words), task = parts, load(parts)
    (found,) = explain(task)
    prompt = words(PROMPT)["input_ids"]
    output = model.generate(torch.tensor([prompt]), max_new_tokens=6, do_sample=False)[0].tolist()
    answer = output[1 if model.config.is_encoder_decoder else len(prompt) :]
    answer = answer[:-1] if answer[-1] == words.eos_token_id else answer
    text = words.decode(answer, skip_special_tokens=True).strip()
    assert found.target == {"label": None, "text": text, "start": 0, "end": len(text)}
    whole = by_hand(model, prompt, answer)[0].item()
    assert found.score == pytest.approx(whole, abs=1e-4)
    kept = (np.array(prompt)[unit == 0].tolist() for unit in prompt_and_units(task)[1].T)
    drops = [whole - by_hand(model, each, answer)[0].item() for each in kept]
    assert scores(found) == pytest.approx(drops, abs=1e-4)


def test_gradients_and_attention_are_those_of_the_plain_model(parts):
    model, task = copy.deepcopy(parts[0]), load(parts)
    model.config._attn_implementation = "eager"
    for module in model.modules():
        if hasattr(module, "config"):
            module.config._attn_implementation = "eager"
    gradient, attention, knockout = explain(
        task, ["topk-grad", "topk-attention", "attention-knockout"]
    )
    (prompt, units), answer = prompt_and_units(task), gradient.decision.target["ids"]
    embeddings = model.get_input_embeddings()(torch.tensor(prompt)).detach().requires_grad_()
    if hasattr(model.get_encoder(), "embed_tokens"):
        embeddings = model.get_encoder().embed_tokens(torch.tensor(prompt)).detach()
    f, output = by_hand(
        model, prompt, answer, embeddings=embeddings.requires_grad_(), output_attentions=True
    )
    crosses = model.config.is_encoder_decoder
    layers = output.cross_attentions if crosses else output.attentions
    own, *of_layers = torch.autograd.grad(f, [embeddings, *layers])
    products = (own * embeddings).sum(1).detach().numpy()
    assert scores(gradient) == pytest.approx(products @ units, abs=1e-3)
    paid = layers[-1][0, :, -len(answer) :, : len(prompt)].mean((0, 1)).detach().numpy()
    assert scores(attention) == pytest.approx(paid @ units, abs=1e-5)
    after = 0 if crosses else np.flatnonzero(units.any(axis=1))[-1] + 1
    lost = sum(
        (a * (g - (a * g).sum(3, keepdim=True)))[0, :, after:, : len(prompt)].sum((0, 1))
        for a, g in zip(layers, of_layers, strict=True)
    )
    assert scores(knockout) == pytest.approx(lost.detach().numpy() @ units, abs=1e-3)


@pytest.mark.parametrize("family", FAMILIES)
def test_no_score_depends_on_the_batch(family):
    parts, names = build(family), "attention-knockout,topk-attention,layer-grad,context-cite"
    rows = [
        {"text": text, "query": "is it " * (1 + n % 3), "target": "not bad " * (1 + n)}
        for n, text in enumerate(toys.reviews(4, length=3))
    ]
    data = [Document(**row) for row in rows]
    alone, together = (
        xgame.explain(load(parts), None, names, data=data, batch_size=size) for size in (1, 64)
    )
    assert len(alone) == 16
    for a, b in zip(alone, together, strict=True):
        assert scores(a) == pytest.approx(scores(b), abs=2e-3)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_given_answer_and_its_sentences(family):
    model, words = parts = build(family)
    given, prompt = "it is good ! not bad at all", words(PROMPT)["input_ids"]
    model.generate = None  # A given answer is not decoded.
    (whole,) = explain(load(parts), target=given)
    answer = whole.decision.target["ids"]
    assert words.decode(answer).strip() == given == whole.prediction
    assert whole.score == pytest.approx(by_hand(model, prompt, answer)[0].item(), abs=1e-4)
    first, second = explain(load(parts, "generation:sentence=each"), target=given)
    assert [e.target["text"] for e in (first, second)] == ["it is good !", "not bad at all"]
    assert given[second.target["start"] : second.target["end"]] == "not bad at all"
    cut = next(n for n in range(len(answer)) if "!" in words.decode(answer[:n]))
    assert first.score == pytest.approx(by_hand(model, prompt, answer[:cut])[0].item(), abs=1e-4)
    assert second.score == pytest.approx(by_hand(model, prompt, answer, cut)[0].item(), abs=1e-4)
    (alone,) = explain(load(parts, "generation:sentence=2"), target=given)
    assert scores(alone) == pytest.approx(scores(second), abs=1e-4)
    assert not explain(load(parts, "generation:sentence=3"), target=given)


@pytest.fixture
def passes(llama):
    """The shape of the tokens, and of the logits, of each call."""
    seen = []

    def note(_, __, inputs, output):
        seen.append((inputs["input_ids"].shape, output.logits.shape))

    with llama[0].register_forward_hook(note, with_kwargs=True):
        yield seen


@pytest.mark.parametrize("size", [1, 64])
def test_it_decodes_once_and_computes_no_start_twice(llama, passes, size):
    task = load(llama)
    prompt, units = prompt_and_units(task)
    assert task.network.starts is not None
    passes.clear()
    explain(task, batch_size=size)
    decoding, scoring = passes[:6], passes[6:]
    assert [tuple(ids) for ids, _ in decoding] == [(1, len(prompt)), *[(1, 1)] * 5]
    assert {logits[1] for _, logits in decoding} == {1}
    assert {logits[1] for _, logits in scoring} == {6}
    assert sum(ids[0] for ids, _ in scoring) == 1 + 4
    after = [len(prompt) + 5 - 1 - np.flatnonzero(unit)[-1] for unit in units.T]
    # The few tokens before the context are not worth a mask; and a batch may spare passes.
    spare = np.flatnonzero(units[:, 0])[0] + 3 * 16 * (size > 1)
    assert sum(ids.numel() for ids, _ in scoring) <= len(prompt) + 5 + sum(after) + spare


def test_the_sentences_of_an_answer_share_their_passes(llama, passes):
    task = load(llama, "generation:sentence=each")
    decisions = task.decisions([Document(CONTEXT, QUESTION, target="good ! bad ! not")])[0]
    passes.clear()
    task.forward(task.tokenize([Document(CONTEXT, QUESTION)]) * len(decisions), decisions)
    assert len(decisions) > 1
    assert [ids[0] for ids, _ in passes] == [1]


def test_no_square_of_attention_is_shown_or_saved(llama):
    task, shapes = load(llama), []
    document = Document(CONTEXT * 8, QUESTION)
    (decisions,), tokens = task.decisions([document]), task.tokenize([document])
    embeddings, length = task.embed(tokens).requires_grad_(), len(tokens[0].ids)
    with torch.autograd.graph.saved_tensors_hooks(
        lambda t: shapes.append(t.shape) or t, lambda t: t
    ):
        task.forward(tokens, decisions, embeddings, lambda weights, _: shapes.append(weights.shape))
    assert max(sum(n >= length for n in shape) for shape in shapes) == 1


def test_kept_starts_are_bounded_and_never_stale(monkeypatch):
    model, words = parts = build("llama")
    monkeypatch.setattr(_starts, "MOST_BYTES", 1)
    task = load(parts)
    before = explain(task, target="good")
    assert len(task.network.starts._kept) == 2
    assert not task.twin(0).network.starts._kept
    model.model.layers[0].self_attn.v_proj.weight.data *= -1
    after, fresh = explain(task, target="good"), explain(load((model, words)), target="good")
    assert after[0].score == pytest.approx(fresh[0].score, abs=1e-5)
    assert after[0].score != pytest.approx(before[0].score, abs=1e-2)


def test_threads_give_the_same_scores_and_leave_the_model_as_it_was(llama):
    model, task = llama[0].train(), load(llama)

    def run(text):
        found = xgame.explain(task, text, "leave-one-out,attention-knockout", query=QUESTION)
        return np.concatenate([scores(each) for each in found])

    texts = [f"it is not bad at all {text}" for text in toys.reviews(4, length=3)]
    with ThreadPoolExecutor(4) as pool:
        for text, found in zip(texts, list(pool.map(run, texts)), strict=True):
            assert found == pytest.approx(run(text), abs=1e-4)
    assert model.training
    model.eval()
    assert all(each.requires_grad and each.grad is None for each in model.parameters())
    assert not any(each._forward_pre_hooks or each._forward_hooks for each in [model.lm_head])


def test_a_sure_answer_keeps_finite_and_exact_odds():
    model, _ = parts = build("llama")
    model.lm_head.weight.data *= 40
    (found,) = explain(load(parts, max_tokens=1))
    logits = by_hand(model, prompt_and_units(load(parts))[0], [0])[1].logits[0, -1].double()
    own = found.decision.target["ids"][0]
    gap = logits[own] - logits[torch.arange(len(logits)) != own].logsumexp(0)
    assert found.score == pytest.approx(gap.item(), abs=1e-3)


def test_what_cannot_fit_is_left_out_with_a_notice(llama, monkeypatch, caplog):
    task = load(llama)
    assert task.most_tokens({"attention"}) is None
    monkeypatch.setattr(_language, "free_bytes", lambda _: 10**5)
    found = explain(task, "topk-grad,topk-attention,integrated-gradients")
    assert [each.explainer for each in found] == ["topk-attention"]
    assert "too little memory for topk-grad, integrated-gradients" in caplog.text


def test_prompts_chat_templates_and_truncation():
    model, words = tiny.build("gpt2", AutoModelForCausalLM, n_positions=64)
    words.chat_template = "U {{ messages[0].content }}{% if add_generation_prompt %} A{% endif %}"
    task = load((model, words), prompt="{query} {{x}} {text}!")
    (short, long) = task.tokenize([Document("good", "{text}"), Document("good film " * 80, "is")])
    assert words.decode(short.ids) == "U {text} {{x}} good! A"
    assert len(long.ids) == 64 - 6
    assert words.decode(long.ids).endswith("! A")
    (found,) = xgame.explain(task, "good film " * 80, "topk-grad", query="is", target="bad " * 12)
    assert found.words[-1]["score"] is None
    (tokens,) = load((model, words)).tokenize([Document("good")])
    assert words.decode(tokens.ids) == "U good\n\nSummarize this text. A"
    with pytest.raises(XgameError, match="exceed the 64"):
        task.tokenize([Document("good", "is it " * 80)])
    with pytest.raises(UsageError, match="must hold {query}"):
        explain(load((model, words), prompt="{text}"))
    with pytest.raises(UsageError, match="Lower --max-tokens"):
        load((model, words), max_tokens=64)


def test_a_hidden_sentence_takes_its_spaces_along_and_leaves_the_prompt():
    _, words = parts = build("gpt2")
    document = Document("12 are good. It was 1990 to 1991. Not bad. ", "is")
    (tokens,) = load(parts, prompt="A: {text}! {query}").tokenize([document])
    copies = Input.of(document, tokens, "sentence").hiding(np.eye(3, dtype=bool), "delete", None)
    assert [words.decode(each.tokens.ids) for each in copies] == [
        "A: It was 1990 to 1991. Not bad. ! is",
        "A: 12 are good. Not bad. ! is",
        "A: 12 are good. It was 1990 to 1991. ! is",
    ]


def test_a_copy_without_any_token_is_scored():
    task = load(build("gpt2"), prompt="{text}")
    (found,) = xgame.explain(task, "good", "leave-one-out", target="bad")
    assert np.isfinite(scores(found)).all()


def test_bad_options_and_models_are_refused(llama):
    for options, said in [
        ({"task": "generation:sentence=0"}, "a number from 1"),
        ({"labels": "a,b"}, "Drop --labels"),
        ({"prompt": "no text"}, "must hold {text}"),
    ]:
        with pytest.raises(UsageError, match=said):
            load(llama, **options)
    for source in (tiny.build("bert"), 3):
        with pytest.raises(UsageError, match="generates no text"):
            load(source)
    with pytest.raises(UsageError, match="is empty"):
        explain(load(llama), target=" ")


def test_a_pipeline_is_its_model(llama):
    pipeline = transformers.pipeline("text-generation", llama[0], tokenizer=llama[1])
    assert explain(load(pipeline)) == explain(load(llama))


def test_the_commands(llama, cli, tmp_path):
    spec = "generate:" + tiny.save(tmp_path / "model", *llama)
    flags = ["--classifier", spec, "--max-tokens", 4, "--unit", "sentence"]
    asked = [CONTEXT, "--query", QUESTION, *flags, "--explainer", "context-cite"]
    line = json.loads(cli("explain", *asked, "--json").stdout)
    shown = cli("explain", *asked, "--task", "generation").stdout
    assert f"Answer: {line['target']['text']}" in shown
    assert "sources:" in shown
    score, text = (line["top"][0][key] for key in ("score", "text"))
    assert f"1. ({score:+.3g}{', against' * (score < 0)}) {text}" in shown
    texts = toys.reviews(36, length=3)
    rows = ({"text": "\n".join(texts[n::12]), "query": QUESTION} for n in range(12))
    (tmp_path / "data.jsonl").write_text("\n".join(map(json.dumps, rows)))
    first, again = (
        json.loads(cli("evaluate", "--data", "data.jsonl", *flags, "--json").stdout)
        for _ in range(2)
    )
    assert first["task"] == "generation"
    assert [r["metrics"] for r in first["results"]] == [r["metrics"] for r in again["results"]]
    assert {r["csr"] for r in first["results"]} == {None}
    assert first["conclusion"]["recommended"] in {None, *(r["explainer"] for r in first["results"])}


def test_a_prompt_without_its_question_and_an_unwritable_answer_get_a_notice(caplog):
    task = load(build("t5"), prompt="{text} {query}")
    explain(task, "random", target="it is good")
    assert not caplog.text
    xgame.explain(task, CONTEXT, "random", target="it is 北京")
    assert "{query} in --prompt is left empty" in caplog.text
    assert "cannot write" in caplog.text


@pytest.mark.parametrize(
    ("source", "options", "said"),
    [
        ("openai:some-model", {}, "chooses among classes"),
        ("llm:some-model", {}, "chooses among classes"),
        (None, {"request_fields": {"seed": 1}}, "--request-fields does not apply"),
        (None, {"query_first": True}, "--query-first does not apply"),
    ],
)
def test_what_is_meant_for_a_classifier_is_refused(llama, source, options, said):
    with pytest.raises(UsageError, match=said):
        load(source or llama, **options)
