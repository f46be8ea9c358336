"""The attention report, in the style of the main one."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from matplotlib.figure import Figure

from xgame_attention import _figures
from xgame_attention._measures import PAIRS, Record
from xgame_report import plotting, render

_EXAMPLES = 6
_FURTHEST = "distance of the adversary (eps-max JSD)"


def page(summary: Record, records: Sequence[Record]) -> str:
    with plotting.styled():
        drawn = {
            name: plotting.inline_svg(figure, name) for name, figure in _drawings(summary, records)
        }
    found = sorted(
        (each for each in records if each["adversary"] and each["adversary"]["weights"]),
        key=lambda each: -each["adversary"]["jsd"],
    )
    last = min(_EXAMPLES, len(found)) - 1
    examples = [found[n * (len(found) - 1) // max(1, last)] for n in range(last + 1)]
    names = {name: _figures.pair_name(name) for name in PAIRS}
    values: Record = {"figures": drawn, "examples": examples, "names": names, "pieces": _pieces}
    return render("attention.html", "xgame_attention", summary=summary, **values)


def _drawings(summary: Record, records: Sequence[Record]) -> Iterator[tuple[str, Figure]]:
    classes = _figures.by_class(records)

    def each_class(value: Callable[[Record], Any]) -> dict[str, list[Any]]:
        return {
            name: [v for r in own if (v := value(r)) is not None] for name, own in classes.items()
        }

    def against_peak(value: Callable[[Record], Any]) -> dict[str, list[Any]]:
        return each_class(lambda r: None if value(r) is None else (max(r["attention"]), value(r)))

    def distance(record: Record) -> Any:
        return record["adversary"] and record["adversary"]["jsd"]

    for name in PAIRS:
        if summary["kendall_tau"][name]["mean"] is not None:
            taus = each_class(lambda r, name=name: (r["tau"][name] or [None])[0])  # type: ignore[misc]
            title = f"tau of {_figures.pair_name(name)}"
            yield title, _figures.histogram(taus, (-1, 1), title)
    if summary["tau_differences"]:
        yield "Differences of mean tau", _figures.differences(summary["tau_differences"])
    if summary["permutation"]["median_tvd"] is not None:
        changes = against_peak(lambda r: r["median_tvd"])
        yield "Change under permutation", _figures.violins(changes, "median change (TVD)", 1)
    if summary["adversarial"]["documents"]:
        yield "Adversaries", _figures.histogram(each_class(distance), (0, 0.7), _FURTHEST)
        yield "Adversaries by peak", _figures.violins(against_peak(distance), _FURTHEST, 0.7)
    if found := summary["retraining"]:
        spread = {"all classes": [each[:2] for each in found["seeds"]["by_document"]]}
        yield "Spread over seeds", _figures.violins(spread, "median JSD of other seeds", 0.7)
        yield "Output against attention", _figures.trade_off(summary)


def _pieces(record: Record, weights: Sequence[float]) -> Iterator[tuple[str, float]]:
    """The text in pieces, each with its weight."""
    text, end = record["text"], 0
    for (start, stop), weight in zip(record["words"], weights, strict=True):
        yield from ((text[end:start], 0), (text[start:stop], weight))
        end = stop
    yield text[end:], 0
