"""The docs' commands and snippets run word for word, on small stand-ins for what they name."""

import json
import re
import shutil
from pathlib import Path

import nbclient
import nbformat
import pytest
import transformers

import generate
import snippets
import tiny
import toys
import xgame
from conftest import ROOT
from snippets import BLOCK
from test_server import mock  # noqa: F401
from test_translation import sentences, translator

HOW_TO = sorted(ROOT.glob("docs/*.md"))
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("benchmarks/*.md")])
ELSEWHERE = {
    "api.md": "its blocks are signatures",
    "api-plugins.md": "its blocks are signatures",
    "concepts.md": "test_tutorials.py runs it on the real model",
    "plugins.md": "test_installed_plugins.py runs the tutorial",
    "reproduction.md": "test_training.py runs the reproduction",
}
RUNNABLE = [
    page for page in HOW_TO if page.name not in ELSEWHERE and BLOCK.search(page.read_text())
]


def write_rows(name, rows):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))


def labelled(count, seed=0, labels=("negative", "positive")):
    texts = enumerate(toys.reviews(count, seed, length=4))
    return [{"text": text, "label": labels[n % 2]} for n, text in texts]


@pytest.fixture
def stand_ins(in_empty_folder, bert_folder, monkeypatch):
    """Files with the names that the docs use. A folder with a Hub id's name comes before it."""
    monkeypatch.setattr("xgame._model.loading.DEFAULT", bert_folder)
    monkeypatch.setattr("xgame._data.reading.SAMPLE", Path("SOURCE"))
    monkeypatch.setattr("uvicorn.Server.run", lambda *_: None)
    monkeypatch.setattr("xgame_attention._experiments.STEPS", 5)
    for name in ("MODEL", "my-finetuned-model", "OWNER/MODEL/best"):
        shutil.copytree(bert_folder, name)
    tiny.save("google-t5/t5-small", *translator())
    tiny.save("google/flan-t5-base", *translator())
    write_rows("SOURCE", labelled(30))
    write_rows("mail.jsonl", labelled(30, labels=("ham", "spam")))
    rows = (f"{row['text']},{row['label']}\n" for row in labelled(30))
    Path("reviews.csv").write_text("text,label\n" + "".join(rows))
    shutil.copy("reviews.csv", "test.csv")
    Path("theirs.py").write_text("from xgame_explainers import LeaveOneOut as Explainer")
    Path("model.py").write_text(
        "import toys\ndef predict(texts):\n"
        "    return [0.5 + sum(map(toys.weight, text.split())) / 5 for text in texts]"
    )
    for seed, split in enumerate(("train", "test")):
        write_rows(f"sst2/{split}.jsonl", labelled(80 - 60 * seed, seed))
        sources = (" ".join(each.split()[:3]) for each in sentences(12, seed))
        write_rows(f"multi30k/{split}.jsonl", ({"source": s, "target": s[::-1]} for s in sources))


@pytest.mark.download  # The default layperson's word vectors.
@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_the_commands_and_snippets_run(page, stand_ins, cli, bert_folder, mock):  # noqa: F811
    text = page.read_text()
    if "RUN" in text:
        run = toys.play(None, "topk-attention", bert_folder, k=[1, 2], metric=None, out="RUN")
        run.save("RUN1")
        run.save("RUN2")
    names = {
        "xgame": xgame,
        "texts": toys.reviews(30),
        "pipeline": transformers.pipeline("text-classification", bert_folder),
        "model": toys.Sum(),
        "tokenize": toys.lookup,
    }
    for language, code, _ in BLOCK.findall(text):
        code = code.replace("http://localhost:8000/v1", mock.options["base_url"])
        snippets.run(language, code, cli, names)


@pytest.mark.parametrize(
    ("shown", "agrees"),
    [
        ("Use lime: 50% on 30 texts.\nLDS 0.61\nend", True),
        ("Use lime: 51% on\n30 texts. LDS 0.59 end", True),
        ("...\nLDS 0.61\n...\n", True),
        ("Use lime\n...\nend", True),
        ("Use shap\n...\n", False),
        ("Use lime: 55%\n...\n", False),
        ("Use lime: 50% on 31\n...\n", False),
        ("...\nLDS -0.61\n...\n", False),
        ("...\nend\n...\nLDS\n...\n", False),
        ("Use lime", False),
        ("end", False),
    ],
)
def test_shown_output_is_compared_closely(shown, agrees):
    assert snippets.agrees(shown, "Use lime: 50% on 30 texts.\nLDS  0.61\nend\n") == agrees


@pytest.mark.download
def test_the_notebook_runs_on_the_real_model():
    notebook = nbformat.read(ROOT / "examples/tour.ipynb", as_version=4)
    nbclient.execute(notebook)
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    shown = "".join(each.get("data", {}).get("text/html", "") for each in outputs)
    assert "background-color" in shown
    assert "LongWords fails ignores-model" in shown
    assert "\\toprule" in Path("xgame-runs/tour/table.tex").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_flags_exist(page):
    text = page.read_text()
    for target in re.findall(r"\]\((?!http)([^)]+)\)", BLOCK.sub("", text)):
        name, _, anchor = target.partition("#")
        path = page.parent / name if name else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", path.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles], target
    options = [each for _, command in generate.commands() for each in command.params]
    flags = {"--help", *(name for each in options for name in (*each.opts, *each.secondary_opts))}
    for command in re.findall(r"`(xgame [^`]*)`", BLOCK.sub("", text)):
        assert set(re.findall(r"--[\w-]+", command)) <= flags, command


def test_the_generated_pages_are_current():
    for page, text in generate.pages().items():
        assert page.read_text() == text, "Run: python docs/generate.py"


def test_each_member_in_the_users_reference_has_a_meaning():
    blank = re.findall(r"(?m)^(?:\|.*\|  \||- `[^`]*`)$", (ROOT / "docs/api.md").read_text())
    assert not blank, "Give each a docstring."
