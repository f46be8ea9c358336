"""Does a Work on many sentences: what the cache lacks, shard by shard, keeping each result."""

import io
from collections.abc import Mapping, Sequence

import numpy as np

from xgame.toolkit import Arena, digest
from xgame_translation import _explainers
from xgame_translation._view import ROWS, Sentence
from xgame_translation._work import OUTPUT, Found, Work, ids_of


def run(work: Work, sentences: Sequence[Sentence], arena: Arena) -> dict[str, list[Found]]:
    """By explainer, and under `OUTPUT` the translations: an item for each sentence."""
    keys = [digest(each.text).to_bytes(8) for each in sentences]
    shelves = {name: _shelf(work, name, arena) for name in (OUTPUT, *work.explainers)}
    found: dict[str, dict[int, Found]] = {}
    for name, shelf in shelves.items():
        stored = arena.recall(shelf, keys) if shelf else {}
        found[name] = {i: _unpacked(stored[key]) for i, key in enumerate(keys) if key in stored}
    plan = _plan(
        sorted(range(len(keys)), key=lambda i: (len(sentences[i].tokens.ids), keys[i])), found
    )
    shards = [
        (
            [sentences[i] for i in indexes],
            None if OUTPUT in names else [ids_of(found[OUTPUT][i]) for i in indexes],
            [name for name in names if name != OUTPUT],
        )
        for names, indexes in plan
    ]
    sizes = [len(indexes) for _, indexes in plan]
    parts = arena.map(work, shards, sizes, sum(sizes)) if plan else ()
    for part, (_, indexes) in zip(parts, plan, strict=True):
        entries: dict[tuple[str, bytes], bytes] = {}
        for name, results in part.items():
            found[name].update(zip(indexes, results, strict=True))
            if shelf := shelves[name]:
                entries |= {(shelf, keys[i]): _packed(found[name][i]) for i in indexes}
        arena.keep(entries)
    return {name: [own[i] for i in range(len(keys))] for name, own in found.items()}


def _shelf(work: Work, name: str, arena: Arena) -> str | None:
    """Where the results stand in the cache. None if something has no fingerprint."""
    given = work.explainers.get(name, _explainers.RANDOM)
    built, typed = _explainers.build(given), given if isinstance(given, str) else ""
    own = getattr(built, "fingerprint", lambda: None)()
    if work.fingerprint is None or not (own or typed.partition(":")[0] in _explainers.BUILT_IN):
        return None
    about = name and [typed, own, work.seed, work.precision]
    return arena.shelf([work.fingerprint, about], [work, work.translator, built])


def _plan(
    order: Sequence[int], found: Mapping[str, Mapping[int, Found]]
) -> list[tuple[tuple[str, ...], list[int]]]:
    """What is lacking, and for which sentences. Shards are shuffled, so any few are typical."""
    plan = []
    for start in np.random.default_rng(0).permutation(range(0, len(order), ROWS)).tolist():
        alike: dict[tuple[str, ...], list[int]] = {}
        for i in order[start : start + ROWS]:
            # Scores are of one translation, so they go if it is made anew.
            lacking = (name for name in found if i not in found[name] or i not in found[OUTPUT])
            alike.setdefault(tuple(lacking), []).append(i)
        plan += [(names, indexes) for names, indexes in alike.items() if names]
    return plan


def _packed(found: Found) -> bytes:
    file = io.BytesIO()
    for part in found:
        np.save(file, part)
    return file.getvalue()


def _unpacked(packed: bytes) -> Found:
    file = io.BytesIO(packed)
    return np.load(file), float(np.load(file))
