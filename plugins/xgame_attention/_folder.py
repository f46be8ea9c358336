"""The folder of a diagnosis. Nothing in it is replaced but by the same diagnosis."""

import gzip
import json
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import numpy as np

from xgame import XgameError
from xgame.toolkit import digest, write_file
from xgame_attention._measures import Record
from xgame_attention._report import page
from xgame_models.training import lock_folder
from xgame_report import write_marked

SUMMARY, DOCUMENTS, REPORT = "attention.json", "attention.jsonl.gz", "report.html"
_CLAIM = "attention.started"
_CHECKPOINTS = ("uniform", "seed-*", "adversary-*", "mlp-*")
_TITLE = b"<title>xgame: the attention of "


def default_folder(identity: Record) -> Path:
    return Path("xgame-runs", f"attention-{digest(identity) >> 32:08x}")


@contextmanager
def claimed(folder: Path, identity: Record, overwrite: bool) -> Iterator[None]:
    """Lock the folder for this diagnosis. One with other results is refused before any work."""
    with lock_folder(folder):
        mark, claim = f"{digest(identity):016x}", folder / _CLAIM
        results = [folder / name for name in (SUMMARY, DOCUMENTS, REPORT)]
        checkpoints = [p for name in _CHECKPOINTS for p in folder.glob(f"{name}.safetensors")]
        taken = checkpoints or any(map(os.path.lexists, results))
        if (folder / "run.json").exists() or (taken and not claim.is_file()):
            raise XgameError(f"{folder} holds a different run. Choose another --out, or delete it.")
        if taken and claim.read_bytes() != mark.encode():
            if not overwrite:
                raise XgameError(
                    f"{folder} holds a different run. Choose another --out, or add --overwrite."
                )
            for path in checkpoints:
                path.unlink()
        write_file(claim, mark)
        yield


def save(folder: Path, summary: Record, records: Sequence[Record], overwrite: bool) -> Path:
    """Write into the claimed folder, or beside it if it holds other results. Returns which."""
    if overwrite or _may_replace(folder, summary, records):
        return _write(folder, summary, records, overwrite)
    named = folder.resolve() if folder.name in ("", "..") else folder
    identity = {part: summary[part] for part in ("settings", "fingerprints")}
    siblings = (named.with_name(f"{named.name}-{number}") for number in count(2))
    while True:
        sibling = next(siblings)
        if not os.path.lexists(sibling) or (
            (sibling / SUMMARY).exists() and _may_replace(sibling, summary, records)
        ):
            with claimed(sibling, identity, False):
                return _write(sibling, summary, records, False)


def _may_replace(folder: Path, summary: Record, records: Sequence[Record]) -> bool:
    """Whether the folder's results equal these, within rounding."""
    with suppress(OSError, ValueError, KeyError, TypeError, EOFError, zlib.error):
        if (folder / SUMMARY).exists():
            stored = json.loads((folder / SUMMARY).read_bytes())
            if any(stored[part] != summary[part] for part in ("settings", "fingerprints")) or (
                stored["game"] and not summary["game"]
            ):
                return False
        if not (folder / DOCUMENTS).exists():
            return True
        with gzip.open(folder / DOCUMENTS) as file:
            return all(
                old["prediction"] == new["prediction"]
                and all(np.allclose(old[k], new[k], 0, 1e-4) for k in ("probability", "attention"))
                for old, new in zip(map(json.loads, file), records, strict=True)
            )
    return False


def _write(folder: Path, summary: Record, records: Sequence[Record], overwrite: bool) -> Path:
    summary = summary | {"run": str(folder)}
    lines = "".join(json.dumps(each, allow_nan=False) + "\n" for each in records)
    write_file(folder / DOCUMENTS, gzip.compress(lines.encode(), 3))
    write_file(folder / SUMMARY, json.dumps(summary, indent=1, allow_nan=False))
    refusal = (
        f"The results are saved in {folder}, but {folder / REPORT} is not their report, or was "
        "edited, and is left as it is. Move it, or add --overwrite."
    )
    write_marked(
        folder / REPORT,
        page(summary, records),
        [summary["settings"], summary["fingerprints"]],
        None if overwrite else refusal,
        lambda found: _TITLE in found[:1000],
    )
    return folder
