"""An instruction model is scored where it answers, and only if it answers with a label."""

import pytest
import torch
import transformers

import tiny
import xgame
from xgame import Document, NoPrediction, XgameError

CHAT = "user: {{ messages[0].content }} reply: "


def speaker(template=CHAT, says=None):
    """A model with the labels as tokens. ``says`` maps ids to the token that it goes on with."""
    words = tiny.tokenizer("gpt2")
    words.add_tokens(["yes", "nope", "<think>", "sorry"])
    words.chat_template = template
    model, _ = tiny.build("gpt2", transformers.AutoModelForCausalLM, vocab_size=len(words))

    def insist(_, __, keywords, output):
        for row, ids in enumerate(keywords["input_ids"]):
            if token := says(words.decode(ids)):
                output.logits[row, :, words.convert_tokens_to_ids(token)] += 40

    if says:
        model.register_forward_hook(insist, with_kwargs=True)
    return model, words


def load(parts, prompt="{text}"):
    return xgame.load_classifier(parts, labels="yes,nope", prompt=prompt)


@pytest.mark.parametrize(
    ("start", "prompt", "read"),
    [
        ("<think>", "{text}", "film reply: <think>\n</think>\n\n"),
        ("[THINK]", "{text}", "film reply: [THINK]\n[/THINK]\n\n"),
        ("<think></think>", "{text}", "film reply: <think></think>"),
        ("", "{text} <think>", "film <think> reply: "),
    ],
)
def test_reasoning_that_the_template_opens_is_closed(start, prompt, read):
    model, words = speaker(CHAT + start)
    logits = model(**words(f"user: {read}", return_tensors="pt")).logits[0, -1]
    expected = logits[words.convert_tokens_to_ids(["yes", "nope"])].softmax(0)
    (found,) = xgame.explain(load((model, words), prompt), "film", "topk-grad")
    assert [*found.probabilities.values()] == pytest.approx(expected.tolist(), abs=1e-5)


def test_reasoning_that_the_model_would_open_is_skipped():
    classifier = load(speaker(says=lambda text: "nope" if "</think>" in text else "<think>"))
    assert classifier.predict([Document("film")])[0] == pytest.approx([0, 1], abs=1e-6)


def test_a_reply_that_is_no_label_is_no_prediction():
    def says(text):
        return "yes" if "good" in text else "sorry"

    classifier = load(speaker(says=says))
    good, bad = classifier.predict([Document("a good film"), Document("a bad film")])
    assert good == pytest.approx([1, 0], abs=1e-6)
    assert isinstance(bad, NoPrediction)
    assert "starts with 'sorry'" in bad.reason
    for explainer in ("topk-grad", "random"):
        with pytest.raises(XgameError, match=r"no label for 'a bad film'.*starts with 'sorry'"):
            xgame.explain(classifier, "a bad film", explainer)
    # Neither a copy with words hidden nor the audit's twin is held to this.
    assert xgame.explain(classifier, "good", "leave-one-out,leave-one-out:hide=erase")
    twin = classifier.twin(0)
    assert torch.isfinite(twin.forward(twin.tokenize([Document("a bad film")]))).all()


def test_the_fingerprint_covers_the_chat_template():
    prints = [load(speaker(each)).fingerprint() for each in (CHAT, CHAT, CHAT + "well ")]
    assert prints[0] == prints[1] != prints[2]
