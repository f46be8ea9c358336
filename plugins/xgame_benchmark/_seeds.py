"""The runs of one classifier on one dataset, pooled over their seeds."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from xgame import Run
from xgame_benchmark import _pooling
from xgame_benchmark._pooling import Estimate, Floats, Sample

Record = dict[str, Any]
_Key = tuple[str, Any, str]
"""An explainer, its k and a metric."""

OF_A_LAYPERSON = ("csr", "neutral-csr")
"""These are ranked only within a classifier, since another's decisions may be easier to guess."""


class Seeds:
    """The runs of one classifier on one dataset."""

    def __init__(self, classifier: str, data: str, runs: Sequence[Run]) -> None:
        self.classifier, self.data = classifier, data
        self.summaries = [run.to_dict() for run in runs]
        frames = [run.documents_frame() for run in runs]
        decisions = [each.drop_duplicates(["document", "decision"]) for each in frames]
        self._groups = _shared_groups(decisions)
        self._values = [
            _values(*each) for each in zip(frames, decisions, self.summaries, strict=True)
        ]

    def rows(self) -> Iterator[Record]:
        """The benchmark's table: a row per explainer, k and metric."""
        found: dict[_Key, list[tuple[Record, Sample]]] = {}
        for run, summary in enumerate(self.summaries):
            # A document without an entity counts for no row, so the data's size is no guide.
            most = max(row["documents"] for row in summary["results"])
            for row in summary["results"]:
                row = row | {"partial": row["csr"] is not None and row["documents"] < most}
                for metric, own in _metrics(row).items():
                    key = row["explainer"], row["k"], metric
                    sample = self._sample(
                        run, own["value"], own["interval"], self._values[run][key]
                    )
                    found.setdefault(key, []).append((row, sample))
        for (explainer, k, metric), pairs in found.items():
            rows, samples = [row for row, _ in pairs], [sample for _, sample in pairs]
            low, high = _pooling.interval(samples)
            yield {
                "classifier": self.classifier,
                "data": self.data,
                "explainer": explainer,
                "k": k,
                "metric": metric,
                "mean": float(np.mean([each.mean for each in samples])),
                "interval": [low, min(high, 1.0) if metric == "fidelity" else high],
                "seeds": len(samples),
                "documents": len(np.unique(np.concatenate([each.groups for each in samples]))),
                "baseline": rows[0]["baseline"],
                "passes": _mean(rows, "passes"),
                "mean_words": _mean(rows, "mean_words"),
                "random_at_length": _mean(rows, "random_csr_at_length")
                if metric == "csr"
                else None,
                "failed_checks": self._failed_checks(explainer),
                "apart": self._why_unranked(rows, metric),
            }

    def difference(self, a: str, b: str, k: Any, metric: str) -> Estimate | None:
        """``a - b``, from the runs' paired comparisons; None if none has one."""
        samples = []
        for run, summary in enumerate(self.summaries):
            for pair in chain(summary["comparisons"], summary["metric_comparisons"]):
                same = (pair.get("metric", "csr"), pair["k"]) == (metric, k)
                if same and {pair["a"], pair["b"]} == {a, b}:
                    sign, values = 1 if pair["a"] == a else -1, self._values[run]
                    ends = sorted(sign * end for end in pair["interval"])
                    gaps = values[a, k, metric] - values[b, k, metric]
                    samples.append(self._sample(run, sign * pair["difference"], ends, gaps))
        return _pooling.pooled(samples) if samples else None

    def _sample(self, run: int, mean: float, interval: Sequence[float], values: Floats) -> Sample:
        scored = ~np.isnan(values)
        return Sample(mean, interval, values[scored], self._groups[run][scored])

    def _failed_checks(self, explainer: str) -> list[str]:
        """The checks that it fails at any k, with any seed."""
        own = (r for s in self.summaries for r in s["results"] if r["explainer"] == explainer)
        return sorted(
            {name for r in own for name, state in r["checks"].items() if state == "failed"}
        )

    def _why_unranked(self, rows: Sequence[Record], metric: str) -> str | None:
        """Why these rows of one explainer cannot be ranked with the others, if they cannot."""
        row, unit = rows[0], self.summaries[0]["unit"]
        if row["baseline"]:
            return None
        reasons = {
            "is scored against the gold label": row["target"] == "gold",
            f"picks its own number of {unit}s": row["k"] is None,
            f"sends more than k {unit}s": any(1 <= (r["k"] or 0) < r["mean_units"] for r in rows),
            "applies to some documents only": any(each["partial"] for each in rows),
            f"sends only {unit}s that support the decision": row["argues"]
            and metric in OF_A_LAYPERSON,
        }
        return next((reason for reason, holds in reasons.items() if holds), None)


def _mean(rows: Sequence[Record], key: str) -> float | None:
    values = [row[key] for row in rows if row[key] is not None]
    return float(np.mean(values)) if values else None


def _metrics(row: Record) -> Record:
    csr = {"csr": {"value": row["csr"], "interval": row["csr_interval"]}}
    return dict(row["metrics"]) | ({} if row["csr"] is None else csr)


def _values(frame: Any, decisions: Any, summary: Record) -> dict[_Key, Floats]:
    """Each row's values under each metric, for the run's decisions in turn; NaN for none."""
    order, found = pd.MultiIndex.from_frame(decisions[["document", "decision"]]), {}
    for row in summary["results"]:
        at_k = frame["k"].isna() if row["k"] is None else frame["k"].isin([row["k"]])
        own = frame[at_k & (frame["explainer"] == row["explainer"])]
        own = own.set_index(["document", "decision"]).reindex(order)
        for metric in _metrics(row):
            found[row["explainer"], row["k"], metric] = own[metric].to_numpy(float, na_value=np.nan)
    return found


def _shared_groups(decisions: Sequence[Any]) -> list[Any]:
    """For each run, a number per decision, shared by one text and by one group of any run."""
    nodes: dict[Any, int] = {}
    links = [
        [nodes.setdefault(key, len(nodes)) for key in ((run, group), text)]
        for run, frame in enumerate(decisions)
        for group, text in zip(frame["group"], frame["text"], strict=True)
    ]
    starts, ends = np.array(links).T
    graph = sparse.coo_array((np.ones(len(links)), (starts, ends)), (len(nodes), len(nodes)))
    numbers = connected_components(graph, directed=False)[1][starts]
    return np.split(numbers, np.cumsum([len(each) for each in decisions])[:-1])
