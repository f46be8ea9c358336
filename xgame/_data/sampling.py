"""A seeded sample of a stream of documents, in memory for the sample alone."""

import heapq
from collections import Counter
from collections.abc import Iterable

from xgame._base.documents import Document, content_hash, digest

_REMEMBERED = 200_000


def sample(documents: Iterable[Document], limit: int | None, seed: int) -> list[Document]:
    """A uniform sample, drawn by content so that the order of the rows does not matter.

    Each copy of a repeated row gets a lot of its own. To bound the memory, copies are told
    apart by their position once `_REMEMBERED` distinct rows have gone by.
    """
    if limit is None:
        return list(documents)
    copies: Counter[int] = Counter()

    def lot(numbered: tuple[int, Document]) -> int:
        position, content = numbered[0], content_hash(numbered[1], seed)
        if content in copies or len(copies) < _REMEMBERED:
            copies[content] += 1
            return digest("sample", content, copies[content])
        return digest("sample", content, position)

    return [each for _, each in sorted(heapq.nsmallest(limit, enumerate(documents), key=lot))]
