import pytest

from toys import Keywords, play, reviews
from xgame import Document, UsageError, read_data
from xgame._base.options import DataOptions
from xgame._data.labels import match_labels

NLI = ["contradiction", "entailment", "neutral"]
PLACEHOLDERS = ["LABEL_0", "LABEL_1", "LABEL_2"]


def matched(found, labels, label_map=None):
    documents = [Document(t, label=found[i % len(found)]) for i, t in enumerate(reviews(12))]
    names = match_labels(
        read_data(documents), labels, DataOptions(label_map=label_map).mapped_labels()
    )
    return [names.get(each) for each in found]


@pytest.mark.parametrize(
    ("found", "labels", "expected"),
    [
        (["Neutral", "ENTAILMENT"], NLI, ["neutral", "entailment"]),
        (["0", "1"], ["POSITIVE", "NEGATIVE"], ["NEGATIVE", "POSITIVE"]),
        (["0", "1"], ["not toxic", "toxic"], ["not toxic", "toxic"]),
        (["0", "2"], PLACEHOLDERS, ["LABEL_0", "LABEL_2"]),
        (["-1", "1"], ["positive", "negative"], ["negative", "positive"]),
        (["-", "+"], ["no", "yes"], ["no", "yes"]),
        (["-1", "1"], ["-1.0", "1.0"], ["-1.0", "1.0"]),
        (["-1", "1"], ["-1", "+1"], ["-1", "+1"]),
        (["2", "1"], ["1 star", "2 stars"], ["2 stars", "1 star"]),
    ],
)
def test_sure_matches(found, labels, expected):
    assert matched(found, labels) == expected


@pytest.mark.parametrize(
    ("found", "labels"),
    [
        (["0", "1", "2"], NLI),
        (["1", "2"], ["negative", "positive"]),
        (["1", "2"], PLACEHOLDERS),
        (["1", "2", "3"], PLACEHOLDERS),
        (["1", "2", "3"], ["0", "1", "2"]),
        (["1", "2"], ["0", "1"]),
        (["-1", "1"], ["0", "1"]),
        (["0", "1"], ["-1", "0"]),
        (["negative", "positive"], PLACEHOLDERS[:2]),
        (["negative", "neutral", "positive"], ["negative", "positive"]),
    ],
)
def test_unsure_matches_give_no_accuracy_and_name_the_flag(found, labels, caplog):
    assert matched(found, labels) == [None] * len(found)
    assert "--label-map" in caplog.text


def test_label_map_is_applied_and_printed(caplog):
    found = matched(["0", "1", "Neutral"], NLI, "0=Entailment, 1=")
    assert found == ["entailment", None, "neutral"]
    assert "0 = entailment, 1 = unlabelled" in caplog.text
    assert matched(["0", "1"], ["no", "yes"], {0: "yes", 1: "no"}) == ["yes", "no"]
    with pytest.raises(UsageError, match="Did you mean 'neutral'"):
        matched(["0"], NLI, "0=nuetral")


def test_numbers_that_are_shifted_are_all_asked_for(caplog):
    assert matched(["1", "2", "3"], ["0", "1", "2"]) == [None] * 3
    assert "--label-map 1=LABEL,2=LABEL,3=LABEL;" in caplog.text


def labelled(*labels):
    return [{"text": text, "label": labels[i % len(labels)]} for i, text in enumerate(reviews(40))]


@pytest.mark.parametrize(
    ("classes", "gold", "accuracy"),
    [
        (["-1", "1"], [-1, 1, -1, -1], 3 / 4),
        (["-", "+"], ["-", "+", "-", "-"], 3 / 4),
        (["-1", "0"], [-1, 0, -1, -1], 3 / 4),
        (["-1", "1"], [-1], 1 / 2),
        (["negative", "positive"], [-1, 1, -1, -1], 3 / 4),
        (["0", "1"], [0, 1, 1, -1], 2 / 3),
        (["0", "1"], [-1], None),
        (["no", "yes"], ["no", "yes", "yes", "-"], 2 / 3),
    ],
)
def test_minus_one_and_a_dash_are_classes_or_else_no_label(classes, gold, accuracy):
    """The predictions alternate, starting with the first class."""
    classifier = Keywords()
    classifier.labels = classes
    found = play(labelled(*gold), classifier=classifier).to_dict()["classifier"]["accuracy"]
    assert found == pytest.approx(accuracy)


def test_without_a_classifier_the_other_labels_decide_and_doubt_is_told():
    assert read_data(labelled(-1, 1)).splits["all"].labels == {"-1": 20, "1": 20}
    assert read_data(labelled("-", "+")).splits["all"].labels == {"-": 20, "+": 20}
    glue = read_data({"train": labelled(0, 1), "test": labelled(-1)})
    assert (glue.splits["test"].labels, glue.notes) == ({}, [])
    assert "--label-map=-1=LABEL" in read_data(labelled(-1, 0, 1)).notes[0]


def test_read_data_applies_the_label_map():
    split = read_data(labelled(0, 1, 1, 2), label_map={0: "1", "1.0": "0", 2: None}).splits["all"]
    assert [each.label for each in split.documents[:4]] == ["1", "0", "0", None]
    assert (split.labels, split.first.label) == ({"1": 10, "0": 20}, "1")
    with pytest.raises(UsageError, match="names none of the data's labels"):
        read_data(labelled(0, 1), label_map="no=0")


@pytest.mark.parametrize(
    "option",
    [{"labels": "a,b"}, {"device": "cpu"}, {"sheet": "A"}, {"header": False}, {"separator": ","}],
)
def test_read_data_refuses_an_option_without_effect(option):
    with pytest.raises(UsageError, match=f"{next(iter(option))} .* Drop it"):
        read_data(labelled(0, 1), **option)
