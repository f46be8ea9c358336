"""Heads, adapters, objects in memory, zero-shot models and instruction models."""

import numpy as np
import peft
import pytest
import torch
import transformers

import tiny
import xgame
from toys import scores
from xgame import UsageError, XgameError
from xgame.testing import check_classifier

TEXTS = ["a good film", "It's $3, isn't it? The plot was awful and very dull"]
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def probabilities(classifier, texts=TEXTS, explainer="topk-grad", **options):
    found = xgame.explain(classifier, texts, explainer, **options)
    return np.array([list(each.probabilities.values()) for each in found])


def plain(model, words):
    with torch.no_grad():
        return torch.cat([model(**words(text, return_tensors="pt")).logits for text in TEXTS])


def with_logits(logits, **changes):
    model, words = tiny.build("bert", num_labels=len(logits), **changes)
    model.classifier.weight.data.zero_()
    model.classifier.bias.data = torch.tensor(logits)
    return model, words


def test_one_logit_gives_two_predictions():
    low, high = (xgame.explain(with_logits([z]), "good", "random")[0] for z in (-2.0, 2.0))
    assert (low.prediction, high.prediction) == ("0", "1")
    assert high.probabilities["1"] == pytest.approx(0.8808, abs=1e-4)
    assert xgame.load_classifier(with_logits([2.0]), labels="no,yes").labels == ["no", "yes"]


def test_a_multi_label_head_gets_a_sigmoid_for_the_named_label():
    names = dict(enumerate(["toxic", "rude", "spam"]))
    pair = with_logits([3.0, 3.0, -3.0], problem_type="multi_label_classification", id2label=names)
    with pytest.raises(UsageError, match="--labels: one of toxic, rude, spam"):
        xgame.load_classifier(pair)
    (found,) = xgame.explain(pair, "good", "random", labels="Rude")
    assert found.probabilities == pytest.approx({"not rude": 0.0474, "rude": 0.9526}, abs=1e-4)
    assert xgame.explain(pair, "good", "random", labels="spam")[0].prediction == "not spam"


def test_other_heads_are_refused_by_name():
    with pytest.raises(XgameError, match="regression head"):
        xgame.load_classifier(with_logits([1.0], problem_type="regression"), task="classification")
    with pytest.raises(UsageError, match="is a BertModel, which does not classify"):
        xgame.load_classifier(tiny.build("bert", transformers.AutoModel))
    folder = tiny.save("masked", *tiny.build("bert", transformers.AutoModelForMaskedLM))
    for spec in (folder, f"llm:{folder}", transformers.pipeline("fill-mask", folder)):
        with pytest.raises(XgameError, match="is a masked language model"):
            xgame.load_classifier(spec, labels="no,yes")
    with pytest.raises(UsageError, match="is a sequence classification model"):
        xgame.load_classifier(f"llm:{tiny.save('head', *tiny.build('gpt2'))}", labels="no,yes")
    folder = tiny.save("writer", *tiny.build("gpt2", transformers.AutoModelForCausalLM))
    with pytest.raises(XgameError, match=r"is a text generation model.*write llm:writer"):
        xgame.load_classifier(folder)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("head", "task", "kind"),
    [
        ("TokenClassification", "TOKEN_CLS", "token classification"),
        ("QuestionAnswering", "QUESTION_ANS", "question answering"),
        ("MultipleChoice", None, "multiple choice"),
    ],
)
def test_other_tasks_are_found_from_every_source_and_are_no_classifiers(head, task, kind):
    auto = getattr(transformers, f"AutoModelFor{head}")
    folder = tiny.save("model", *(pair := tiny.build("bert", auto)))
    sources = [folder, f"zero-shot:{folder}", f"llm:{folder}", pair, pair[0]]
    if task == "TOKEN_CLS":
        sources.append(transformers.pipeline("ner", folder))
    settings = peft.LoraConfig(task_type=task, target_modules=["query"])
    adapted = peft.get_peft_model(auto.from_pretrained(folder), settings)
    adapted.save_pretrained("adapter")
    for source in [*sources, adapted, "adapter"]:
        with pytest.raises(UsageError, match=f"is a {kind} model"):
            xgame.load_classifier(source, labels="no,yes", task="classification")
    for source in sources[1:3]:
        with pytest.raises(UsageError, match=f"is a {kind} model"):
            xgame.load_classifier(source, labels="no,yes")
    for source in [folder, f"hf:{folder}", pair, *sources[5:], adapted, "adapter"] if task else ():
        found = xgame.load_classifier(source).kind
        assert found == {"TOKEN_CLS": "tagging", "QUESTION_ANS": "answering"}[task]


def test_mean_pooling_reads_the_attention_of_every_token():
    model, words = tiny.build("modernbert", classifier_pooling="mean", attn_implementation="eager")
    found = xgame.explain((model, words), ["film", TEXTS[1]], "topk-attention")[0]
    last = model(**words("film", return_tensors="pt"), output_attentions=True).attentions[-1]
    assert scores(found)[0] == pytest.approx(last[0].mean(dim=(0, 1))[1:-1].sum().item(), abs=1e-5)


def test_a_pipeline_a_pair_and_a_model_alone(bert_folder):
    pipeline = transformers.pipeline("text-classification", bert_folder, top_k=None)
    expected = [[d["score"] for d in sorted(r, key=lambda d: d["label"])] for r in pipeline(TEXTS)]
    for source in (pipeline, (pipeline.model, pipeline.tokenizer), pipeline.model, bert_folder):
        np.testing.assert_allclose(probabilities(source), expected, atol=1e-5)


def test_query_first(bert_folder):
    model, words = tiny.build("bert")
    (found,) = xgame.explain(
        (model, words), "good film", "grad-norm", query="bad", query_first=True
    )
    expected = model(**words("bad", "good film", return_tensors="pt")).logits.softmax(1)[0]
    assert list(found.probabilities.values()) == pytest.approx(expected.tolist(), abs=1e-5)
    assert found.message == ["film", "good"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("family", "layer", "method", "more"),
    [
        ("bert", "query", peft.LoraConfig, {"init_lora_weights": False}),
        ("llama", "q_proj", peft.LoraConfig, {"init_lora_weights": False}),
        ("bert", "value", peft.IA3Config, {"init_ia3_weights": False, "feedforward_modules": []}),
        ("bert", "query", peft.LoHaConfig, {"init_weights": False, "r": 2}),
    ],
)
def test_peft_adapters_in_memory_and_on_disk(tmp_path, family, layer, method, more):
    base = tiny.save(tmp_path / "base", *tiny.build(family, transformers.AutoModel))
    words = transformers.AutoTokenizer.from_pretrained(base)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(base, num_labels=3)
    before = plain(model, words)
    config = method(task_type="SEQ_CLS", target_modules=[layer], **more)
    model = peft.get_peft_model(model, config).eval()
    model.save_pretrained(tmp_path / "adapter")
    expected = plain(model, words)
    assert not torch.allclose(before, expected, atol=1e-3)
    for source in (model, tmp_path / "adapter"):
        for explainer in ("topk-grad", "topk-attention"):
            found = probabilities(source, explainer=explainer)
            np.testing.assert_allclose(found, expected.softmax(1), atol=1e-5)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_adapter_saved_without_its_head_is_refused(tmp_path):
    base = tiny.save(tmp_path / "base", *tiny.build("bert", transformers.AutoModel))
    model = transformers.AutoModelForSequenceClassification.from_pretrained(base)
    peft.get_peft_model(model, peft.LoraConfig(target_modules=["query"])).save_pretrained("adapter")
    with pytest.raises(XgameError, match="no trained classification head"):
        xgame.load_classifier("adapter")


NLI = {0: "contradiction", 1: "neutral", 2: "entailment"}
TOPICS = ["music", "a very long story", "town"]


@pytest.mark.parametrize("family", ["bart", "bert", "roberta"])
def test_zero_shot_equals_the_pipeline(tmp_path, family):
    model, words = tiny.build(family, id2label=NLI, label2id={v: k for k, v in NLI.items()})
    pipeline = transformers.pipeline("zero-shot-classification", model=model, tokenizer=words)
    answers = pipeline(TEXTS, TOPICS, hypothesis_template="it is {} .")
    expected = [[each["scores"][each["labels"].index(t)] for t in TOPICS] for each in answers]
    options = {"labels": TOPICS, "prompt": "it is {} ."}
    for source in (f"zero-shot:{tiny.save(tmp_path, model, words)}", pipeline):
        np.testing.assert_allclose(probabilities(source, **options), expected, atol=1e-5)
        rows = xgame.load_classifier(source, **options).reference([*map(xgame.Document, TEXTS)])
        np.testing.assert_allclose(rows, expected, atol=1e-5)
    classifier = xgame.load_classifier(pipeline, **options)
    check_classifier(classifier)
    assert_gradients_add_up(classifier)


def assert_gradients_add_up(classifier):
    """Integrated gradients sum to the change in output only if no path is missing from them."""
    (found,) = xgame.explain(classifier, "good film", "integrated-gradients:steps=300")
    (tokens,) = classifier.tokenize([xgame.Document("good film")])
    ids = np.where(tokens.spans[:, 1] > 0, classifier.pad_id, tokens.ids)
    blank = xgame.Tokens(ids, tokens.spans, tokens.extras)
    ends = classifier.forward([tokens, tokens], classifier.embed([tokens, blank]))
    odds = ends.double().softmax(1)[:, classifier.labels.index(found.prediction)].logit()
    assert scores(found).sum() == pytest.approx(float(odds[0] - odds[1]), abs=0.02, rel=0.02)


def test_zero_shot_needs_labels_and_an_nli_model(bert_folder):
    with pytest.raises(UsageError, match="--labels"):
        xgame.load_classifier(f"zero-shot:{bert_folder}")
    with pytest.raises(XgameError, match="no class named entailment"):
        xgame.load_classifier(f"zero-shot:{bert_folder}", labels=TOPICS)


@pytest.mark.parametrize("family", ["gpt2", "t5"])
def test_llm_logits_are_the_log_probabilities_of_whole_labels(tmp_path, family, monkeypatch):
    monkeypatch.setattr("xgame_hf._llm.NEGLIGIBLE", 0)  # A random model gives no label.
    head = getattr(transformers, f"AutoModelFor{'CausalLM' if family == 'gpt2' else 'Seq2SeqLM'}")
    model, words = tiny.build(family, head)
    labels, expected = ["very good", "very bad", "fine"], []
    for text in TEXTS:
        for label in labels:
            prompt = words(f"it is {text} or" + "\nLabel:" * (family == "gpt2"))["input_ids"]
            answer = words(" " * (family == "gpt2") + label, add_special_tokens=False)["input_ids"]
            ids, targets = prompt, answer
            if family == "gpt2":
                ids, targets = prompt + answer, [-100] * len(prompt) + answer
            loss = model(torch.tensor([ids]), labels=torch.tensor([targets])).loss
            expected.append(-loss.item() * len(answer))
    spec = f"llm:{tiny.save(tmp_path, model, words)}"
    classifier = xgame.load_classifier(spec, labels=labels, prompt="it is {text} or")
    found = classifier.forward(classifier.tokenize([*map(xgame.Document, TEXTS)]))
    np.testing.assert_allclose(found.flatten(), expected, atol=1e-3)
    rows = classifier.reference([*map(xgame.Document, TEXTS)])
    np.testing.assert_allclose(rows, torch.tensor(expected).view(2, 3).softmax(1), atol=1e-4)
    check_classifier(classifier)
    assert_gradients_add_up(classifier)


def test_llm_cuts_the_text_and_keeps_the_prompt(monkeypatch):
    monkeypatch.setattr("xgame_hf._llm.NEGLIGIBLE", 0)
    model, words = tiny.build("gpt2", transformers.AutoModelForCausalLM, n_positions=60)
    classifier = xgame.load_classifier((model, words), labels="good,bad", prompt="{text} or {x}")
    (tokens,) = classifier.tokenize([xgame.Document("film {labels} " * 99)])
    assert words.decode(tokens.ids).startswith("film {labels} film")
    assert words.decode(tokens.ids).endswith(" or {x}\nLabel:")
    (found,) = xgame.explain(classifier, "film " * 99, "grad-norm")
    assert found.words[-1]["score"] is None


@pytest.mark.download
def test_a_real_instruction_model():
    classifier = xgame.load_classifier(f"llm:{SMOL}", labels="negative,positive")
    texts = ["I loved it, a wonderful film.", "Terrible. I hated this awful film."]
    found = xgame.explain(classifier, texts, "grad-norm,topk-attention", k=3)
    assert [len(each.message) for each in found] == [3] * 4
    model, words = classifier.model, classifier.tokenizer
    turn = [{"role": "user", "content": classifier._prompt.filled(texts[0], None)}]
    inputs = words.apply_chat_template(turn, add_generation_prompt=True, return_tensors="pt")
    ids = words.convert_tokens_to_ids(["negative", "positive"])
    expected = model(**inputs).logits[0, -1, ids].softmax(0).tolist()
    assert list(found[0].probabilities.values()) == pytest.approx(expected, abs=1e-4)
