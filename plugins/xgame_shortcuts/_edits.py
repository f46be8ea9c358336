"""Copies of documents with a phrase inserted or removed, each with a control."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import regex

from xgame import Document
from xgame.toolkit import Input
from xgame_shortcuts._corpus import LONGEST, Phrase
from xgame_shortcuts._model import Model

START, END, ANYWHERE = "start", "end", "anywhere"
_UNSPACED = regex.compile(
    r"[\p{Line_Break=SA}\p{Han}\p{Hiragana}\p{Katakana}\u30fc\u3000-\u303f\uff00-\uff65]"
)


@dataclass(frozen=True)
class Edit:
    document: int
    edited: Document
    control: Document
    """The same edit, with as many ordinary words in place of the phrase."""
    spans: list[tuple[int, int]]
    """Where the phrase is: in the edited text if it was inserted, and else in the original."""


def copies(edits: Iterable[Edit]) -> Iterator[Document]:
    for edit in edits:
        yield from (edit.edited, edit.control)


def usual_place(model: Model, phrase: Phrase) -> str:
    """A phrase that nearly always opens or closes its text may count only there."""
    corpus, places = model.corpus, model.corpus.places[phrase]
    documents = corpus.document_of[places]
    at = {
        START: places == corpus.starts[documents],
        END: places + len(phrase) == corpus.starts[documents + 1],
    }
    return next((name for name in at if len(places) >= 5 and at[name].mean() >= 0.8), ANYWHERE)


def insertion(model: Model, phrase: Phrase, document: int, place: str, purpose: str) -> Edit:
    """The place and the ordinary words depend on the document, so phrases share their controls."""
    corpus, generator = model.corpus, model.corpus.generator(document, purpose)
    gaps, original = _gaps(model, document), corpus.documents[document]
    at = gaps[{START: 0, END: -1, ANYWHERE: int(generator.random() * len(gaps))}[place]]
    drawn = [model.ordinary[i] for i in generator.integers(len(model.ordinary), size=LONGEST)]
    ordinary = _joined(*drawn[: len(phrase)])
    before, text, after = original.text[:at], corpus.text(phrase), original.text[at:]
    edited, control = (
        Document(_joined(before, x, after), original.query) for x in (text, ordinary)
    )
    end = len(_joined(before, text))
    return Edit(document, edited, control, [(end - len(text), end)])


def removal(model: Model, phrase: Phrase, document: int) -> Edit:
    """Delete every occurrence. The control loses as many other words, ordinary ones if it can.

    They are not chosen by their scores in this document, which would favour the control.
    """
    corpus, places = model.corpus, model.corpus.places[phrase]
    first, past = corpus.starts[document : document + 2]
    own, seen = places[(first <= places) & (places < past)], model.seen[first:past]
    gone = np.zeros(past - first, dtype=bool)
    gone[own[:, None] - first + np.arange(len(phrase))] = True
    ordinary = {word.casefold() for word in model.ordinary}
    rest = corpus.generator(document, "removal").permutation(np.flatnonzero(~gone & seen))
    drawn = sorted(rest, key=lambda i: corpus.words[first + i] not in ordinary)
    masks = np.stack([gone, np.zeros_like(gone)])
    masks[1, drawn[: min((gone & seen).sum(), len(rest) // 2)]] = True
    source = Input.of(corpus.documents[document], None)
    edited, control = (each.as_read() for each in source.hiding(masks, "delete", None))
    return Edit(document, edited, control, [corpus.span(each, len(phrase)) for each in own])


def _gaps(model: Model, document: int) -> list[int]:
    """The offsets between words at which the model would still see a phrase."""
    corpus = model.corpus
    text, seen = corpus.documents[document].text, model.seen[corpus.starts[document] :]
    starts = corpus.spans[document][:, 0]
    visible = starts[seen[: len(starts)]].tolist()
    gaps = [i for i in visible if not i or text[i - 1].isspace() or _unspaced(text[i - 1 : i + 1])]
    if len(visible) < len(starts):
        return gaps[: len(gaps) * 9 // 10] or [0]
    return [*gaps, len(text)]


def _unspaced(letters: str) -> bool:
    return all(map(_UNSPACED.match, letters))


def _joined(*pieces: str) -> str:
    """With spaces between them, unless their script has none."""
    text = ""
    for piece in filter(None, pieces):
        edge = text[-1:] + piece[0]
        text += piece if not text or edge != edge.strip() or _unspaced(edge) else f" {piece}"
    return text
