"""A pipeline's own settings, against the pipeline's own answers."""

import numpy as np
import pytest
import torch
import transformers

import tiny
import xgame
from xgame import Document, UsageError

LONG = "the plot was awful and the music was very dull but it is a good film"
DOCUMENTS = [Document("a good film"), Document(LONG), Document(LONG, "a lovely story")]


def pipeline(parts=None, task="text-classification", **settings):
    model, words = parts or tiny.build("bert")
    return transformers.pipeline(task, model=model, tokenizer=words, **settings)


def own(pipe, document):
    pair = {"text": document.text, "text_pair": document.query}
    records = pipe(pair if document.query else document.text, top_k=None)
    return [each["score"] for each in sorted(records, key=lambda each: each["label"])]


def assert_agrees(pipe, expected, documents=DOCUMENTS, **options):
    classifier = xgame.load_classifier(pipe, **options)
    np.testing.assert_allclose(xgame.predict(classifier, documents), expected, atol=1e-5)
    np.testing.assert_allclose(classifier.reference(documents), expected, atol=1e-5)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"truncation": True},
        {"truncation": True, "max_length": 8},
        {"truncation": True, "max_length": 16},
        {"max_length": 8},
        {"truncation": False, "max_length": 8},
        {"padding": True, "max_length": 8},
        {"truncation": "only_first", "max_length": 8},
        {"truncation": True, "max_length": 9, "padding": "max_length"},
        {"add_special_tokens": False},
        {"return_token_type_ids": False, "top_k": 1},
    ],
    ids=str,
)
def test_tokenizer_settings(settings):
    model, words = tiny.build("bert")
    words.model_max_length = 12
    pipe = pipeline((model, words), **settings)
    assert_agrees(pipe, [own(pipe, each) for each in DOCUMENTS])


def test_words_past_the_pipelines_length_get_no_score_and_the_fingerprint_knows():
    pipe = pipeline(truncation=True, max_length=6)
    (found,) = xgame.explain(pipe, LONG, "topk-grad")
    assert sum(word["score"] is not None for word in found.words) == 4
    others = (pipe, pipeline(), pipeline(add_special_tokens=False))
    assert len({xgame.load_classifier(each).fingerprint() for each in others}) == 3


def test_padding_to_a_fixed_length_is_kept_where_the_model_reads_it():
    words = tiny.tokenizer("wordpiece")
    torch.manual_seed(0)
    config = transformers.FNetConfig(vocab_size=len(words), pad_token_id=0, **tiny.SIZES)
    model = transformers.FNetForSequenceClassification(config).eval()
    pipe = pipeline((model, words), truncation=True, max_length=12, padding="max_length")
    assert_agrees(pipe, [own(pipe, each) for each in DOCUMENTS])


def test_a_text_that_the_pipeline_cannot_take_has_no_reference():
    classifier = xgame.load_classifier(pipeline(tiny.build("bert", max_position_embeddings=16)))
    assert [row is None for row in classifier.reference(DOCUMENTS)] == [False, True, True]


def test_function_to_apply():
    pipe = pipeline(tiny.build("bert", num_labels=3), function_to_apply="sigmoid")
    with pytest.raises(UsageError, match="sigmoid. Name the one label"):
        xgame.load_classifier(pipe)
    scores = np.array([own(pipe, each)[2] for each in DOCUMENTS])
    assert_agrees(pipe, np.stack([1 - scores, scores], axis=1), labels="LABEL_2")
    several = tiny.build("bert", problem_type="multi_label_classification")
    pipe = pipeline(several, function_to_apply="softmax")
    assert_agrees(pipe, [own(pipe, each) for each in DOCUMENTS])
    pipe = pipeline(function_to_apply="none")
    assert_agrees(pipe, torch.tensor([own(pipe, each) for each in DOCUMENTS]).softmax(1))
    with pytest.raises(UsageError, match="always 1"):
        xgame.load_classifier(pipeline(tiny.build(num_labels=1), function_to_apply="softmax"))


def test_the_reference_is_the_pipelines_own_call():
    class Shouting(transformers.TextClassificationPipeline):
        def preprocess(self, inputs, **settings):
            return super().preprocess(inputs + " ! ! !", **settings)

    pipe = pipeline(pipeline_class=Shouting)
    (row,) = xgame.load_classifier(pipe).reference(DOCUMENTS[:1])
    assert row == pytest.approx(own(pipe, DOCUMENTS[0]))
    assert row != pytest.approx(own(pipeline(), DOCUMENTS[0]), abs=1e-3)


def test_a_zero_shot_pipelines_labels_template_and_multi_label():
    names = {0: "contradiction", 1: "neutral", 2: "entailment"}
    parts = tiny.build("bert", id2label=names, label2id={v: k for k, v in names.items()})
    settings = {"candidate_labels": ["music", "town"], "hypothesis_template": "it is {} ."}

    def scores(pipe):
        answers = pipe([each.text for each in DOCUMENTS[:2]])
        music = np.array([each["scores"][each["labels"].index("music")] for each in answers])
        return np.stack([music, 1 - music], axis=1)

    pipe = pipeline(parts, "zero-shot-classification", **settings)
    assert_agrees(pipe, scores(pipe), DOCUMENTS[:2])
    pipe = pipeline(parts, "zero-shot-classification", multi_label=True, **settings)
    with pytest.raises(UsageError, match="multi_label=True"):
        xgame.load_classifier(pipe)
    assert_agrees(pipe, scores(pipe)[:, ::-1], DOCUMENTS[:2], labels="music")


def test_with_query_first_leaves_the_classifier_as_it_is():
    pipe = pipeline()
    classifier, pair = xgame.load_classifier(pipe), DOCUMENTS[2]
    turned = classifier.with_query_first()
    assert_agrees(turned, [own(pipe, Document(pair.query, pair.text))], [pair])
    assert_agrees(classifier, [own(pipe, pair)], [pair])
    assert turned.with_query_first() is turned
    assert turned.fingerprint() != classifier.fingerprint()
    fixed = xgame.load_classifier(pipe, text_first=True)
    assert fixed.with_query_first() is fixed


def test_a_pipelines_twin_is_its_own():
    pipe = pipeline()
    twin = xgame.load_classifier(pipe).twin(0)
    np.testing.assert_allclose(twin.reference(DOCUMENTS), twin.predict(DOCUMENTS), atol=1e-5)
    assert twin.predict(DOCUMENTS)[0] != pytest.approx(own(pipe, DOCUMENTS[0]), abs=1e-3)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_compiled_and_parallel_models_work_as_the_bare_one():
    model, words = tiny.build("bert")
    expected = [own(pipeline(), each) for each in DOCUMENTS]
    for wrapped in (torch.compile(model, backend="eager"), torch.nn.DataParallel(model)):
        assert_agrees((wrapped, words), expected)


@pytest.mark.parametrize("all_scores", [False, True])
def test_a_pipeline_that_decides_in_its_own_way_is_refused(all_scores):
    class Strict(transformers.TextClassificationPipeline):
        def postprocess(self, outputs, top_k=1, **more):
            records = super().postprocess(outputs, top_k=None, **more)
            return (
                records if all_scores and top_k is None else min(records, key=lambda r: r["score"])
            )

    model, words = tiny.build("bert")
    with pytest.raises(xgame.UsageError, match="Strict changes how a pipeline answers"):
        xgame.explain(Strict(model=model, tokenizer=words), "a good film")
