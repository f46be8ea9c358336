"""Data for other tasks: targets, spans, passages, SQuAD's layouts and tagged tokens."""

import json
from dataclasses import replace

import pandas as pd
import pytest

import xgame
from test_reading import CSV, ROWS, save
from toys import Keywords
from xgame import Columns, Document, Entry, Source, UsageError, XgameError, hookimpl
from xgame._plugins.registry import using_plugins

TEXT = "Ann lives in Rome. She paints walls."
SPANS = ((0, 18), (19, 36))
OWN = Document(TEXT, target="a", phrases=((0, 3),), sentences=SPANS, paragraphs=((0, 36),))


def documents(source, **options):
    (split,) = xgame.read_data(source, **options).splits.values()
    return split.documents


def marked(document, field):
    return [document.text[start:end] for start, end in getattr(document, field)]


def saved(records, kind):
    frame = pd.DataFrame(records)
    if kind == "parquet":
        frame.to_parquet("a.parquet")
        return "a.parquet"
    return {
        "list": records,
        "frame": frame,
        "jsonl": save("".join(json.dumps(each) + "\n" for each in records), "a.jsonl"),
        "csv": save(frame.to_csv(index=False), "a.csv"),
    }[kind]


KINDS = pytest.mark.parametrize("kind", ["list", "frame", "jsonl", "csv", "parquet"])


def test_documents_keep_their_fields_also_from_another_reader():
    given = [Document("plain")] * 1001 + [OWN]

    class Plugin:
        @hookimpl
        def xgame_readers(self):
            source = Source({"all": lambda: given}, "a database", Columns(("body",)))
            return [Entry("db", lambda *_: source, accepts=lambda name: name == "db:")]

    with using_plugins(Plugin()):
        assert documents(given) == documents("db:") == documents({"test": "db:"}) == given


def questions(answers):
    return [
        {"context": f"{TEXT} {n}", "question": "Who is she?", "answer": answer, "type": "ab"[n % 2]}
        for n, answer in enumerate(answers)
    ]


def test_beside_a_free_answer_no_label_is_guessed():
    free = questions(f"the painter {name}" for name in "ABCDEFGH")
    assert documents(free)[0] == Document(f"{TEXT} 0", "Who is she?")
    assert documents(free, label_column="type")[0].label == "a"
    assert documents([each | {"label": "x"} for each in free])[0].label == "x"
    found = documents(free, target_column="answer")[0]
    assert (found.target, found.label) == ("the painter A", None)
    found = documents(questions(["yes", "no"] * 4), target_column="answer")[0]
    assert (found.target, found.label) == ("yes", "yes")


def test_a_target_is_never_guessed_and_never_the_text():
    record = {"gist": "Ann paints in Rome", "story": TEXT * 3, "target": "x"}
    assert documents([record])[0].target is None
    found = documents([record], target_column="gist")[0]
    assert (found.text, found.target) == (TEXT * 3, "Ann paints in Rome")


def test_a_classifier_explains_targets_and_is_not_evaluated_on_them(cli):
    options = {"target_column": "label", "label_map": "pos=negative,neg=positive"}
    found = xgame.explain(Keywords(), data=save(CSV), explainers="leave-one-out", **options)
    wanted = [{"pos": "negative", "neg": "positive"}[label] for _, label in ROWS]
    assert [each.target["label"] for each in found] == wanted
    with pytest.raises(UsageError, match="evaluated on its own predictions"):
        xgame.evaluate(Keywords(), xgame._data.reading.SAMPLE, limit=20, target_column="label")
    assert "Target       'label'" in cli("data", "data.csv", "--target-column", "label").stdout


@KINDS
def test_own_spans(kind):
    record = {
        "text": TEXT,
        "phrases": [[0, 3]],
        "Sentences": [{"start": start, "end": end} for start, end in SPANS],
        "documents": [[0, 36]],
    }
    assert documents(saved([record] * 2, kind)) == [replace(OWN, target=None)] * 2


def test_other_columns_of_those_names_are_no_spans():
    record = {"text": TEXT, "sentences": 2, "phrases": ["Ann"], "documents": [3, 4]}
    assert documents([record], label_column="none") == [Document(TEXT)]
    record = {"context": TEXT, "question": "Who is she?", "sentences": SPANS, "highlights": SPANS}
    assert documents([record], text_column="question") == [Document("Who is she?")]


@pytest.mark.parametrize(
    ("spans", "cause"),
    [
        ([[0, 37]], "outside the text's 36"),
        ([[-1, 3]], "outside"),
        ([[9, 3]], "ends before it starts"),
        ([[17, 36], [0, 18]], r"\[0, 18\] overlaps \[17, 36\]"),
        ([[0, 1.5]], "is not a span"),
        ("0-18", "not a list"),
    ],
)
def test_bad_spans_name_their_row(spans, cause):
    records = [{"text": TEXT, "sentences": each} for each in (SPANS, spans)]
    with pytest.raises(XgameError, match=f"a.jsonl, line 2: 'sentences' must .*{cause}"):
        documents(saved(records, "jsonl"))


PASSAGES = ["Ann lives in Rome.\n\nShe paints.", "Bob sells old boats."]


@KINDS
def test_passages(kind):
    record = {"question": "Who paints?", "contexts": PASSAGES, "answers": ["Ann", "She"]}
    found = documents(saved([record] * 2, kind), target_column="answers")[0]
    assert found == Document(
        "\n\n".join(PASSAGES), "Who paints?", target="Ann", paragraphs=((0, 31), (33, 53))
    )
    titled = [{"title": "T", "text": text, "has_answer": True} for text in PASSAGES]
    found = documents(saved([{"question": "Who paints?", "ctxs": titled}] * 2, kind))[0]
    assert marked(found, "paragraphs") == [f"T\n{text}" for text in PASSAGES]


def test_passages_do_not_take_the_place_of_a_text():
    record = {"claim": "Ann is a painter", "documents": PASSAGES}
    assert documents([record]) == [Document("Ann is a painter")]
    assert "holds passages" in xgame.read_data([record]).notes[0]
    (found,) = documents([record], query_column="claim")
    assert marked(found, "paragraphs") == PASSAGES
    assert documents([{"text": TEXT, "question": "Who?", "passages": PASSAGES}])[0].text == TEXT
    assert documents([{"hits": PASSAGES}], text_column="hits")[0].text == found.text
    with pytest.raises(XgameError, match="is not text"):
        documents([{"context": TEXT.split()}])
    with pytest.raises(XgameError, match=r"item 2: .*a passage must be a text"):
        documents([{"passages": PASSAGES}, {"passages": [{"url": "x"}]}])


def test_hotpotqas_two_layouts():
    titles, sentences = ["Ann", "Bob"], [["She paints.", " In Rome."], ["", "He sails."]]
    own = {
        "context": list(zip(titles, sentences, strict=True)),
        "supporting_facts": [["Bob", 1], ["Ann", 1]],
    }
    hub = {
        "context": {"title": titles, "sentences": sentences},
        "supporting_facts": {"title": ["Bob", "Ann"], "sent_id": [1, 1]},
    }
    asked = {"question": "Who sails?", "answer": "Bob the sailor"}
    (found,) = documents([asked | own])
    assert [found] == documents([asked | hub]) == documents(saved([asked | hub], "parquet"))
    assert found.text == "Ann\nShe paints. In Rome.\n\nBob\nHe sails."
    assert marked(found, "sentences") == ["She paints.", "In Rome.", "He sails."]
    assert marked(found, "highlights") == ["In Rome.", "He sails."]
    assert documents([asked | own | {"supporting_facts": [["Bob", 9]]}])[0].highlights is None


ASKED = [("Where is Ann?", [("Rome", 13), ("in Rome", 10)]), ("Why?", []), ("Who?", [("Ann", 1)])]
ANSWERED = [
    Document(TEXT, "Where is Ann?", highlights=((13, 17),), target="Rome"),
    Document(TEXT, "Why?", highlights=()),
    Document(TEXT, "Who?", target="Ann"),
]


def test_nested_squad():
    qas = [
        {
            "question": question,
            "answers": [{"text": text, "answer_start": start} for text, start in answers],
            "is_impossible": not answers,
        }
        for question, answers in ASKED
    ]
    articles = [{"title": title, "paragraphs": [{"context": TEXT, "qas": qas}]} for title in "AB"]
    name = save(json.dumps({"version": "v2.0", "data": articles}), "dev.json")
    assert documents(name, target_column="answers") == ANSWERED * 2
    assert documents(name) == [replace(each, target=None) for each in ANSWERED] * 2
    (note,) = xgame.read_data(name).notes
    assert note.startswith("2 of the rows get no highlights")
    assert note.endswith("dev.json, question 3.")


@KINDS
def test_flat_squad(kind):
    records = [
        {
            "title": title,
            "context": TEXT,
            "question": question,
            "answers": {"text": [a for a, _ in answers], "answer_start": [n for _, n in answers]},
        }
        for title in "AB"
        for question, answers in ASKED
    ]
    assert documents(saved(records, kind), target_column="answers") == ANSWERED * 2


TAGGED = [
    [("Ann", "B-PER"), ("said", "O"), ('"', "O"), ("O", "O"), (",", "O")],
    [("#", "O"), ("1", "O"), ("in", "O"), ("New", "B-LOC"), ("York", "I-LOC")],
]
SENTENCES = [Document('Ann said " O ,'), Document("# 1 in New York")]


@KINDS
def test_tagged_tokens(kind):
    records = [{"tokens": [w for w, _ in s], "ner_tags": [t for _, t in s]} for s in TAGGED]
    dataset = xgame.read_data(saved(records, kind))
    assert (dataset.splits["all"].documents, dataset.notes) == (SENTENCES, [])


def conll(line, start=""):
    return "\n".join(
        start + "".join(line.format(*pair, n=n) + "\n" for n, pair in enumerate(sentence, 1))
        for sentence in TAGGED
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", conll("{0} NN B-NP {1}", "-DOCSTART- -X- -X- O\n\n")),
        ("a.txt", conll("{0} {1}", "# id 7\n").replace("\n", "\r\n")),
        ("a.tsv", conll("{0}\t{1}").replace("\n\n", "\n\t\n")),
        ("a.txt", conll("{1}\t{0}")),
        ("a.txt", conll("{n}\t{0}\t{1}")),
        ("a.conllu", conll("{n}\t{0}\t_\tX", "# text = a\n1-2\tdu\t_\t_\n")),
        ("set/test.conll", conll("{0} NN")),
    ],
)
def test_conll(name, content):
    assert documents(save(content, name).partition("/")[0]) == SENTENCES


def test_conll_with_a_broken_line_and_tables_that_are_not_conll():
    with pytest.raises(XgameError, match="line 10: this is not a token and its tags"):
        documents(save(conll("{0} {1}").replace("New B-LOC", "New"), "a.txt"))
    table = save("good\tpos\nbad\tneg\n\nfine\tpos\npoor\tneg\n", "a.tsv")
    assert [each.text for each in documents(table)] == ["good", "bad", "fine", "poor"]
    assert len(documents(save("O filme é bom\nO livro é mau\n" * 3, "a.txt", "utf-16"))) == 6
