"""The entry module. It imports nothing heavy."""

from pathlib import Path
from typing import Any

from xgame import Entry, hookimpl

CARD = "xgame-model.json"
CHECKPOINT = "checkpoint.safetensors"


def is_model_folder(source: Any) -> bool:
    """Whether this is the Path of a model from ``xgame train``, finished or not."""
    return isinstance(source, Path) and any((source / n).is_file() for n in (CARD, CHECKPOINT))


@hookimpl
def xgame_classifiers() -> list[Entry]:
    line = "A folder from 'xgame train'. The prefix is optional."
    return [Entry("trained:", "xgame_models._folder:load", line, accepts=is_model_folder)]


@hookimpl
def xgame_explainers() -> list[Entry]:
    return [
        Entry(
            "selective-attention",
            "xgame_models._embedded:SelectiveAttention",
            "All words with non-zero attention, under entmax or sparsemax.",
            default=True,
            checked_on="xgame_models._untrained:attentive",
        ),
        Entry(
            "rationale",
            "xgame_models._embedded:Rationale",
            "The words that a rationalizer's gates select.",
            default=True,
            checked_on="xgame_models._untrained:rationalizer",
        ),
        Entry(
            "joint",
            "xgame_models._joint:Joint",
            "An explainer that is trained jointly with its own layperson.",
            checked_on="xgame_models._untrained:attentive",
        ),
    ]


@hookimpl
def xgame_laypeople() -> list[Entry]:
    line = "The paper's layperson: linear, with a BiLSTM for the query, trained with Adam."
    return [Entry("paper", "xgame_models._layperson:PaperLayperson", line)]


@hookimpl
def xgame_commands() -> list[Entry]:
    return [Entry("train", "xgame_models._command:train", "Train one of the paper's classifiers.")]
