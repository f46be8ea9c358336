"""Scores that were computed earlier, or by another tool."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from xgame import Batch, Document, UsageError, XgameError

_Words = list[tuple[int, int, float]]


class Saved:
    """Reads JSON Lines as ``xgame explain --json`` prints them.

    A line needs ``text``, ``query`` for a pair, and ``words`` with ``start``, ``end`` and
    ``score``. A span that is not a word gives its score to the words that it touches, by their
    share of its characters. A document without a line is left out.
    """

    unwatched = True

    def __init__(self, file: str, explainer: str | None = None) -> None:
        self.file = file
        """The path of the JSON Lines file."""
        self.explainer = explainer
        """The explainer whose lines are read, if the file holds several."""
        self._words: dict[Document, _Words] = {}
        self._ambiguous: set[Document] = set()
        names, number = set(), 0
        try:
            with Path(file).expanduser().open(encoding="utf-8-sig") as lines:
                for number, line in enumerate(lines, 1):  # noqa: B007
                    if line.strip():
                        names.add(self._read(json.loads(line)))
        except OSError as error:
            raise XgameError(f"Cannot read {file}: {error.strerror}. Check the path.") from error
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise XgameError(
                f"Line {max(1, number)} of {file} is not an explanation. Write the file with "
                "'xgame explain --json'."
            ) from error
        if not self._words or (explainer is None and len(names) > 1):
            raise UsageError(
                f"{file} holds the scores of: {', '.join(sorted(names)) or 'no explainer'}. Name "
                "one with :explainer=NAME, and leave out its options."
            )

    def _read(self, record: dict[str, Any]) -> str:
        name = str(record.get("explainer", ""))
        if self.explainer in (None, name, name.partition(":")[0]):
            document = Document(record["text"], record.get("query"))
            words = [
                (int(w["start"]), int(w["end"]), float(w["score"] or 0)) for w in record["words"]
            ]
            if self._words.setdefault(document, words) != words:
                if self.explainer:
                    raise UsageError(
                        f"{self.file} holds two different explanations of one text by "
                        f"{self.explainer}. Keep one of them."
                    )
                self._ambiguous.add(document)
        return name

    def explain(self, batch: Batch) -> list[ArrayLike | None]:
        scores: list[ArrayLike | None] = []
        rows = zip(batch.documents, batch.positions, batch.spans, strict=True)
        for document, position, spans in rows:
            key = Document(document.text, document.query)
            if position > 0 and key in self._ambiguous:
                raise UsageError(
                    f"{self.file} holds several explanations of one text, and saved cannot match "
                    "them to the model's decisions. Run the explainer itself instead."
                )
            if (words := self._words.get(key)) is None:
                scores.append(None)
                continue
            starts, ends, values = np.array(words).reshape(-1, 3).T[:, :, None]
            shared = (np.minimum(ends, spans[:, 1]) - np.maximum(starts, spans[:, 0])).clip(0)
            shares = shared / shared.sum(axis=1, keepdims=True).clip(1)
            scores.append((values * shares).sum(axis=0))
        return scores
