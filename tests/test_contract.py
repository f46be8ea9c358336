"""Every built-in keeps the contract, and a plugin broken on purpose fails each check."""

import itertools
from pathlib import Path

import numpy as np
import pytest
import torch
from click.testing import CliRunner

import tiny
import xgame
from toys import Keywords, additive, play
from xgame import XgameError
from xgame._plugins.registry import registry
from xgame.cli import main
from xgame.testing import (
    check_classifier,
    check_explainer,
    check_layperson,
    parametrize_with_checks,
)
from xgame_laypeople._linear import BagOfWords
from xgame_torch._testing import TinyClassifier

WITH_VECTORS = ["joint", "rationale", "selective-attention"]


@parametrize_with_checks(
    explainers=[
        f"{name}:samples=30" if name in ("lime", "kernel-shap") else name
        for name in registry().names("explainers")
        if name not in ("saved", *WITH_VECTORS)
    ],
    laypeople=[n for n in registry().names("laypeople") if not n.endswith(":") and n != "vectors"],
    classifiers=[additive(), TinyClassifier],
)
def test_built_ins(check):
    check.run()


@pytest.mark.download
@parametrize_with_checks(explainers=WITH_VECTORS, laypeople=["vectors"])
def test_built_ins_with_word_vectors(check):
    check.run()


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_hugging_face_families(family):
    check_classifier(tiny.build(family))


def failed(check, subject):
    with pytest.raises(AssertionError) as caught:
        check(subject)
    return [line.split(": ")[1] for line in str(caught.value).splitlines()]


def explainer(score):
    class Broken:
        def explain(self, batch):
            return [score(batch, len(words)) for words in batch.words]

    return Broken


def nudge(batch, count):
    batch.classifier.head.weight.data += 1
    return np.ones(count)


def hook(batch, count):
    batch.classifier.head.register_forward_hook(lambda *_: None)
    return np.ones(count)


@pytest.mark.parametrize(
    ("score", "check"),
    [
        (lambda batch, n: np.full(n, np.nan), "one-finite-score-per-word"),
        (lambda batch, n: np.ones(n + 1), "one-finite-score-per-word"),
        (lambda batch, n: np.full(n, len(batch)), "same-in-any-batch"),
        (lambda batch, n: np.random.default_rng().random(n), "same-for-a-seed"),
        (nudge, "model-untouched"),
        (hook, "model-untouched"),
    ],
)
def test_broken_explainers(score, check):
    assert check in failed(check_explainer, explainer(score))


def classifier(change):
    class Broken(TinyClassifier):
        def predict(self, documents):
            return change(self, super().predict(documents))

    class Closed:
        labels, inner = Broken.labels, Broken()
        predict, head = inner.predict, inner.head

    return Broken, Closed


@pytest.mark.parametrize(
    ("change", "closed", "check"),
    [
        (lambda _, p: p * 2, True, "a-probability-per-label"),
        (lambda _, p: (p + p[0]) / 2, True, "same-in-any-batch"),
        (lambda _, p: np.random.default_rng().dirichlet([1] * 3, len(p)), True, "same-every-time"),
        (lambda _, p: p[:, ::-1], False, "same-when-looked-into"),
        (lambda self, p: self.head.eval() and p, True, "model-untouched"),
    ],
)
def test_broken_classifiers(change, closed, check):
    subject = classifier(change)[closed]()
    subject.head = subject.head  # On the instance, where the check looks for modules.
    assert check in failed(check_classifier, subject)


TURNS = itertools.cycle(["negative", "positive"])


@pytest.mark.parametrize(
    ("answer", "check"),
    [
        (lambda guesses: guesses[1:], "a-label-per-message"),
        (lambda guesses: ["negative"] * len(guesses), "learns-an-easy-task"),
        (lambda guesses: sorted(guesses), "same-in-any-batch"),
        (lambda guesses: [next(TURNS)] * len(guesses), "same-for-a-seed"),
    ],
)
def test_broken_laypeople(answer, check):
    class Broken(BagOfWords):
        def predict(self, messages):
            return answer(super().predict(messages))

    assert check in failed(check_layperson, Broken)


def test_the_command_lists_each_check(cli):
    assert cli("plugins", "check", "topk-grad").stdout.count("passed") == 5
    assert "Unknown plugin" in cli("plugins", "check", "nothing", code=2).stderr
    Path("mine.py").write_text("def short(words, prediction): return [1]")
    result = CliRunner().invoke(main, ["plugins", "check", "mine.py:short"])
    assert result.exit_code == 1
    assert "FAILED  mine.py:short: one-finite-score-per-word" in result.stdout


@pytest.mark.parametrize(
    ("values", "fault"),
    [
        ([1, float("nan")], "NaN"),
        (torch.ones(3), "3 scores for 2 words"),
        ([[1], [2]], "shape"),
        (["a", "b"], "could not convert"),
        (xgame.Selection([2]), "from 0 to 1"),
    ],
)
def test_a_bad_result_names_the_explainer_and_the_document(values, fault):
    def mine(words, prediction):
        return values if words[0] == "odd" else [1] * len(words)

    with pytest.raises(XgameError, match=f"explainer mine .* 'odd one': .*{fault}"):
        xgame.explain(Keywords(), ["good film", "odd one"], mine)


def test_a_crash_names_the_explainer():
    with pytest.raises(XgameError, match="explainer <lambda> failed with ZeroDivisionError"):
        play(explainers=lambda words, prediction: 1 / 0)
