"""`diagnose`: from the user's arguments to the results, and their folder."""

import copy
import os
import textwrap
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Unpack

from rich.console import Console
from rich.table import Table

import xgame
from xgame import Run, UsageError, XgameError, notice
from xgame.toolkit import Experiment, collecting_notices, digest, limited, parse_name, printable
from xgame_attention import _folder
from xgame_attention._measures import PAIRS, Record, Settings, measure, summarise
from xgame_attention._verdict import conclude
from xgame_models.training import Retraining, RetrainOptions

Place = str | os.PathLike[str]

FORMAT = 1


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
        table = Table("Kendall tau", box=None, pad_edge=False)
        for title in ("mean", "std", "undefined"):
            table.add_column(title, justify="right")
        for name, (a, b) in PAIRS.items():
            if (tau := summary["kendall_tau"][name])["mean"] is not None:
                figures = f"{tau['mean']:.2f}", f"{tau['std']:.2f}", f"{tau['undefined']:,}"
                table.add_row(f"{a}, {b}".replace("_", "-"), *figures)
        shown = Console(width=100).render_lines(table, pad=False)
        lines = ["".join(segment.text for segment in line) for line in shown]
        conclusion = summary["conclusion"]
        notes = (
            textwrap.fill(f"- {each}", 100, subsequent_indent="  ") for each in conclusion["notes"]
        )
        return printable("\n".join([*lines, "", conclusion["headline"], *notes]))


@limited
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
    overwrite: bool = False,
    **options: Unpack[xgame.Keywords],
) -> Diagnosis:
    """Test whether a classifier's attention explains its predictions.

    Args:
        classifier: as for `xgame.evaluate`.
        data: as for `xgame.evaluate`. Of a source with splits, the test split is used.
        layer: the attention layer, counted from 0.
        heads: the attention heads, counted from 0. By default all.
        epsilon: the largest change in the output (TVD) that counts as no change.
        adversaries: the number of documents to search adversarial attention for. By default all,
            or 50 for a transformer.
        retrain: whether to add the tests of Wiegreffe and Pinter (2019); or their options, as in
            "seeds=3:epochs=10".
        run: an evaluation of this classifier, whose CSR is added to the report.
        out: the folder for the results and the report; with True, one under xgame-runs.
        overwrite: whether to replace other results of this function in ``out``.
        **options: those of `xgame.evaluate`.
    """
    if options.get("precision", "fp32") != "fp32":
        raise UsageError("The tests of attention run in fp32. Drop the option precision.")
    if options.get("label_map"):
        raise UsageError("The tests of attention map no labels. Drop the option label_map.")
    settings = Settings(layer, list(heads) if heads else None, epsilon, adversaries)
    retraining = _retrain_options(retrain)
    evaluation = run if run is None or isinstance(run, Run) else xgame.load(run)
    with collecting_notices() as notices, ExitStack() as stack:
        experiment = Experiment(classifier, data, **options)
        offers = getattr(experiment.classifier, "offers", ())
        if "attention" not in offers:
            raise UsageError(
                f"{experiment.name} has no attention to test. Choose a transformer, or a bilstm, "
                "cnn or average model from 'xgame train'."
            )
        documents = experiment.dataset.splits[experiment.split].documents
        if any(each.target is not None for each in documents):
            raise UsageError(
                "The tests of attention are about the model's own predictions. Drop "
                "--target-column or the documents' targets."
            )
        csr_results = _csr_results(evaluation, experiment)
        training = retraining and Retraining(experiment, retraining)
        everything = [d for split in experiment.dataset.splits.values() for d in split.documents]
        contents = [
            [d.text, d.query, d.label] if retraining else [d.text, d.query] for d in everything
        ]
        identity = {
            "settings": asdict(settings)
            | {"seed": experiment.seed, "retrain": retraining and asdict(retraining)},
            "fingerprints": {
                "classifier": experiment.fingerprint or experiment.name,
                "data": f"{digest(contents):016x}",
            },
        }
        folder = None
        if out is not None and out is not False:
            folder = _folder.default_folder(identity) if out is True else Path(out)
            stack.enter_context(_folder.claimed(folder, identity, overwrite))
        if not (records := measure(experiment, documents, settings)):
            raise XgameError(
                f"No document of {experiment.dataset.name} has a word. Check the data."
            )
        if wordless := len(documents) - len(records):
            notice(f"Left out {wordless:,} of the documents, in which the model sees no word.")
        summary = {
            "format": FORMAT,
            "run": folder and str(folder),
            "classifier": {"name": experiment.name, "layered": "attention-maps" in offers},
            "data": {
                "source": experiment.dataset.name,
                "documents": len(records),
                "saturated": sum(r["probability"] > 1 - epsilon for r in records) / len(records),
            },
            **summarise(records, list(map(str, experiment.classifier.labels)), epsilon),
            "retraining": training and training.run(folder),
            "game": csr_results,
        }
        summary |= {"conclusion": conclude(summary), **identity, "notices": notices}
        if folder and (saved := _folder.save(folder, summary, records, overwrite)) != folder:
            text = f"{folder} holds other results, and is left as it is. These are in {saved}."
            if out is not True:
                raise XgameError(text)
            summary |= {"run": str(saved), "notices": list(notices)}
            notice(text)
    return Diagnosis(summary, records)


def _retrain_options(retrain: bool | str | None) -> RetrainOptions | None:
    if retrain is None or retrain is False:
        return None
    typed = f"--retrain:{retrain}" if isinstance(retrain, str) and retrain else "--retrain"
    if typed != "--retrain" and "=" not in typed:
        raise UsageError(f"--retrain takes options as in seeds=3:epochs=10, not {retrain!r}.")
    retraining: RetrainOptions = parse_name(typed, {"--retrain": RetrainOptions}, "option")
    return retraining


def _csr_results(run: Run | None, experiment: Experiment) -> Record | None:
    """An evaluation's rows at the k that its conclusion is for."""
    if run is None:
        return None
    summary = run.to_dict()
    theirs, ours = summary["fingerprints"]["classifier"], experiment.fingerprint
    if theirs != ours or (ours is None and summary["classifier"]["name"] != experiment.name):
        raise UsageError(
            f"--run evaluates {summary['classifier']['name']}, whose weights or settings are not "
            f"those of {experiment.name}. Evaluate this classifier, and name that run."
        )
    if summary["results"][0]["csr"] is None:
        raise UsageError(
            "--run adds CSR to the report, but that run did not measure it. Evaluate again "
            "with csr in --metric, or drop --run."
        )
    k = summary["conclusion"]["k"]
    rows = [row for row in summary["results"] if row["k"] in (k, None)]
    return {"k": k, "best": summary["conclusion"]["best"], "results": rows, "data": summary["data"]}
