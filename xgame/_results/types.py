"""The parts of a run's JSON. They are plain dicts. docs/results.md says what each key means."""

from typing import Any, Literal, NotRequired, TypedDict

from xgame._base.protocols import Decision


class MetricValue(TypedDict):
    """One row's mean under a metric."""

    value: float
    interval: list[float]
    documents: int
    left_out: NotRequired[int]
    beats_random: NotRequired[bool | None]
    curve: NotRequired[list[dict[str, Any]]]


class Result(TypedDict):
    """One row of the table: an explainer or a baseline, at one k."""

    explainer: str
    baseline: bool
    k: float | None
    layperson: str | None
    documents: int
    decisions: NotRequired[int]
    csr: float | None
    csr_interval: list[float] | None
    balanced_csr: float | None
    layperson_accuracy: float | None
    mean_words: float
    mean_units: float
    random_csr_at_length: float | None
    empty_messages: float | None
    beats_random: bool | None
    beats_no_words: bool | None
    neutral_csr: float | None
    checks: dict[str, Literal["passed", "failed", "not-run"]]
    metrics: dict[str, MetricValue]
    findings: dict[str, dict[str, Any]]
    audit: dict[str, dict[str, Any]]
    seconds: float
    model_rows: int | None
    passes: float | None
    target: Literal["prediction", "gold"]
    rank: str | None
    argues: bool
    options: dict[str, Any]
    hide: str | None
    measures: dict[str, dict[str, float]]


class Comparison(TypedDict):
    """A paired test of ``a - b`` at one k."""

    a: str
    b: str
    k: float
    difference: float
    interval: list[float]
    p: float
    p_adjusted: float


class MetricComparison(Comparison):
    """The same under another metric than CSR."""

    metric: str


class Conclusion(TypedDict):
    """The verdict."""

    recommended: str | None
    cheaper: str | None
    best: list[str]
    text: str
    k: float
    headline: str
    notes: list[str]
    best_arguing: list[str]
    more_documents: int | None


class Word(TypedDict):
    """One word or unit of an `Explanation`. Its score is None where it was truncated."""

    text: str
    start: int
    end: int
    score: float | None
    picked: bool


class Target(TypedDict):
    """What is explained. The offsets are in the document, or else in the model's output."""

    label: str | None
    text: str | None
    start: int | None
    end: int | None


def target_of(decision: Decision) -> Target:
    start = decision.offset
    end = None if start is None else start + len(decision.text or "")
    start, end = decision.span or (start, end)
    return {"label": decision.answer, "text": decision.text, "start": start, "end": end}
