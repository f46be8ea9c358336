import pytest

from toys import reviews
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
