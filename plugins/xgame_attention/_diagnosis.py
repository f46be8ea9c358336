"""`diagnose`: from the user's arguments to the results, and their folder."""

import copy
import gzip
import json
import os
import textwrap
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import xgame
from xgame import Run, UsageError, XgameError, notice
from xgame.toolkit import Task, collecting_notices, digest, parse_name, printable, write_file
from xgame_attention._measuring import PAIRS, Record, Settings, measure, summarise
from xgame_attention._report import page
from xgame_attention._retraining import Effort, Retraining
from xgame_attention._verdict import conclude

Place = str | os.PathLike[str]

FORMAT = 1
SUMMARY, DOCUMENTS, _CLAIM = "attention.json", "attention.jsonl.gz", "attention.started"


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """The results of `diagnose`."""

    _summary: Record
    documents: list[Record]
    """Each document's scores, correlations, change under permutation, and adversary."""

    def to_dict(self) -> Record:
        """What ``xgame attention --json`` prints."""
        return copy.deepcopy(self._summary)

    def __repr__(self) -> str:
        summary = self._summary
        lines = [f"{'Kendall tau':28}{'mean':>6}{'std':>6}{'undefined':>11}"]
        for name, (a, b) in PAIRS.items():
            if (tau := summary["kendall_tau"][name])["mean"] is not None:
                title = f"{a}, {b}".replace("_", "-")
                lines.append(f"{title:28}{tau['mean']:6.2f}{tau['std']:6.2f}{tau['undefined']:11,}")
        said = summary["conclusion"]
        notes = (textwrap.fill(f"- {each}", 100, subsequent_indent="  ") for each in said["notes"])
        return printable("\n".join([*lines, "", said["headline"], *notes]))


def diagnose(
    classifier: Any = None,
    data: Any = None,
    *,
    layer: int = -1,
    heads: Sequence[int] | None = None,
    epsilon: float = 0.01,
    adversaries: int | None = None,
    retrain: bool | str | None = None,
    run: Run | Place | None = None,
    out: Place | bool | None = None,
    **options: Any,
) -> Diagnosis:
    """Test whether a classifier's attention explains it. See ``xgame attention --help``."""
    settings = Settings(layer, list(heads) if heads else None, epsilon, adversaries)
    effort = _effort(retrain)
    played = run if run is None or isinstance(run, Run) else xgame.load(run)
    with collecting_notices() as notices:
        task = Task(classifier, data, **options)
        offers = getattr(task.classifier, "offers", ())
        if "attention" not in offers:
            raise UsageError(
                f"{task.name} shows no attention to test. Choose a transformer, or a bilstm, cnn "
                "or average model from 'xgame train'."
            )
        documents = task.dataset.splits[task.split].documents
        game, training = _game(played, task), effort and Retraining(task, effort)
        identity = {
            "settings": asdict(settings)
            | {"seed": task.seed, "retrain": effort and asdict(effort)},
            "fingerprints": {
                "classifier": task.fingerprint or task.name,
                "data": _hash(
                    [[d.text, d.query] for s in task.dataset.splits.values() for d in s.documents]
                ),
            },
        }
        folder = _claim(out, identity)
        if not (records := measure(task, documents, settings)):
            raise XgameError(f"No document of {task.dataset.name} has a word. Check the data.")
        if wordless := len(documents) - len(records):
            notice(f"Left out {wordless:,} of the documents, in which the model sees no word.")
        summary = {
            "format": FORMAT,
            "run": folder and str(folder),
            "classifier": {"name": task.name, "layered": "attention-maps" in offers},
            "data": {
                "source": task.dataset.name,
                "documents": len(records),
                "saturated": sum(r["probability"] > 1 - epsilon for r in records) / len(records),
            },
            **summarise(records, list(map(str, task.classifier.labels)), epsilon),
            "retraining": training and training.run(folder),
            "game": game,
        }
        summary |= {"conclusion": conclude(summary), **identity, "notices": notices}
    if folder is not None:
        lines = "".join(json.dumps(each, allow_nan=False) + "\n" for each in records)
        write_file(folder / DOCUMENTS, gzip.compress(lines.encode(), 3))
        write_file(folder / SUMMARY, json.dumps(summary, indent=1, allow_nan=False))
        write_file(folder / "report.html", page(summary, records))
    return Diagnosis(summary, records)


def _effort(retrain: bool | str | None) -> Effort | None:
    if retrain is None or retrain is False:
        return None
    typed = f"--retrain:{retrain}" if isinstance(retrain, str) and retrain else "--retrain"
    if typed != "--retrain" and "=" not in typed:
        raise UsageError(f"--retrain takes options as in seeds=3:epochs=10, not {retrain!r}.")
    effort: Effort = parse_name(typed, {"--retrain": Effort}, "option")
    return effort


def _hash(value: Any) -> str:
    return f"{digest(value):016x}"


def _game(run: Run | None, task: Task) -> Record | None:
    """An evaluation's rows at the k that its conclusion is for."""
    if run is None:
        return None
    summary = run.to_dict()
    theirs, ours = summary["fingerprints"]["classifier"], task.fingerprint
    if theirs != ours or (ours is None and summary["classifier"]["name"] != task.name):
        raise UsageError(
            f"--run evaluates {summary['classifier']['name']}, whose weights or settings are not "
            f"those of {task.name}. Evaluate this classifier, and name that run."
        )
    k = summary["conclusion"]["k"]
    rows = [row for row in summary["results"] if row["k"] in (k, None)]
    return {"k": k, "best": summary["conclusion"]["best"], "results": rows, "data": summary["data"]}


def _claim(out: Place | bool | None, identity: Record) -> Path | None:
    """The folder, marked as this run's before any work. Another's is refused."""
    if out is None or out is False:
        return None
    mark = _hash(identity)
    folder = Path("xgame-runs", f"attention-{mark[:8]}") if out is True else Path(out)
    claim = folder / _CLAIM
    results = (SUMMARY, "run.json", "report.html", "*.safetensors")
    taken = any(path for pattern in results for path in folder.glob(pattern))
    if taken and not (claim.is_file() and claim.read_bytes() == mark.encode()):
        raise XgameError(f"{folder} holds a different run. Choose another --out, or delete it.")
    write_file(claim, mark)
    return folder
