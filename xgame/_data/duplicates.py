"""Finds near-duplicates: texts that differ in a link, a number or a few words."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np
import regex

from xgame._base.words import UNSPACED, split_words

SIMILAR = 0.7
"""Near-duplicates share this much of their runs of three words (Jaccard's index)."""
_ALIKE, _ALIKE_SAMPLE = 0.6, 2000
"""Texts that share this much of their words are too unlike to group, but worth a warning."""
_BANDS, _ROWS = 32, 5
"""The index finds over 99% of the pairs at that limit."""
_FEWEST_WORDS = 3
"""Where fewer words surround a link or a number, it is what the text is about."""

_LINK = regex.compile(r"(?:https?://|\bwww\.)[!-~]+|(?<![!-~])[!-~]{0,64}?@[a-z0-9_][!-~]*")
_LETTER = rf"[^\s\p{{P}}{UNSPACED}]"
# Quicker than `split_words`. It leaves outer punctuation out, and keeps a date or a number whole.
_WORD = regex.compile(rf"[{UNSPACED}]+|{_LETTER}+(?:\p{{P}}{_LETTER}+)*")
_UNSPACED = regex.compile(rf"[{UNSPACED}]")
_DIGIT = regex.compile(r"\d")


def without_links(text: str) -> str:
    """A normalised text less its URLs, e-mail addresses and @names."""
    if "://" not in text and "@" not in text and "www." not in text:
        return text
    rest = " ".join(_LINK.sub(" ", text).split())
    return rest if len(_words(rest)) >= _FEWEST_WORDS else text


def _words(text: str) -> list[str]:
    words: list[str] = _WORD.findall(text)
    if text.isascii() or not _UNSPACED.search(text):
        return words
    return [each for w in words for each in (split_words(w) if _UNSPACED.match(w) else [w])]


def _shingles(text: str) -> set[bytes]:
    words = _words(text)
    if _DIGIT.search(text):
        plain = [word for word in words if word.isalpha() or not _DIGIT.search(word)]
        words = plain if len(plain) >= max(_FEWEST_WORDS, 2 * len(words) / 3) else words
    return {" ".join(run).encode() for run in zip(words, words[1:], words[2:], strict=False)}


def _word_set(text: str) -> set[bytes]:
    words = {word.encode() for word in _words(text)}
    return words if len(words) >= 2 * _FEWEST_WORDS else set()


def alike_share(texts: Iterable[str]) -> float:
    """The share of these normalised texts, or of a sample, that share most words with another."""
    some = sorted(texts, key=lambda text: zlib.crc32(text.encode()))[:_ALIKE_SAMPLE]
    sizes = Counter(originals(some, _word_set, _ALIKE).values())
    return sum(size for size in sizes.values() if size > 1) / max(1, len(some))


def originals(
    texts: Iterable[str],
    features: Callable[[str], set[bytes]] = _shingles,
    similar: float = SIMILAR,
) -> dict[str, str]:
    """For each of these normalised texts, one that it shares with its near-duplicates.

    The shortest text of a group is its original, and every other is similar to that very text.
    So no chain of small differences joins unlike texts, and their order does not matter.
    """
    from datasketch import MinHash, MinHashLSH

    bare = {text: without_links(text) for text in texts}
    ordered = sorted(set(bare.values()), key=lambda text: (len(text), text))
    index = MinHashLSH(num_perm=_BANDS * _ROWS, params=(_BANDS, _ROWS))
    sketch = MinHash(_BANDS * _ROWS, hashfunc=zlib.crc32, scheme="affine32")
    sketches = np.empty((len(ordered), _BANDS * _ROWS), dtype=np.uint32)
    found = {}
    for number, text in enumerate(ordered):
        if not (own := features(text)):
            continue
        sketch.clear()
        sketch.update_batch(own)
        sketches[number] = sketch.hashvalues
        if candidates := sorted(index.query(sketch)):
            agreeing = (sketches[candidates] == sketches[number]).sum(axis=1)
            nearest = ordered[candidates[agreeing.argmax()]]
            others = features(nearest)
            if len(own & others) >= similar * len(own | others):
                found[text] = nearest
                continue
        index.insert(number, sketch, check_duplication=False)
    return {text: found.get(rest, rest) for text, rest in bare.items()}
