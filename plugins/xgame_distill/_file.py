"""What a distilled explainer has learnt, and its JSON file."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from xgame import UsageError, XgameError
from xgame_distill._regression import Weights

FORMAT = 1
_KIND = "xgame distilled explainer"


@dataclass(frozen=True)
class Learnt:
    """The contents of the file. Its fields are the JSON keys."""

    model: str
    fingerprint: str | None
    """A hash of the model's weights."""
    task: str
    labels: list[str]
    query_first: bool | None
    """How the model read pairs; None if it learnt from single texts."""
    unit: str
    needs: tuple[str, ...]
    documents: int
    copies: int
    weights: Weights

    def to_json(self) -> str:
        record = {"kind": _KIND, "format": FORMAT, **asdict(self)}
        return json.dumps(record, default=np.ndarray.tolist, allow_nan=False) + "\n"


def read(file: str | Path) -> Learnt:
    try:
        record = json.loads(Path(file).expanduser().read_bytes())
        if record.pop("kind") != _KIND or record["format"] < 1:
            raise ValueError
        if (found := record.pop("format")) > FORMAT:
            raise UsageError(
                f"{file} has format {found}, and this xgame reads up to {FORMAT}. Upgrade xgame."
            )
        weights = {name: np.asarray_chkfinite(x, float) for name, x in record["weights"].items()}
        return Learnt(**record | {"weights": Weights(**weights), "needs": tuple(record["needs"])})
    except OSError as error:
        raise XgameError(f"Cannot read {file}: {error.strerror}. Check the path.") from error
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise XgameError(
            f"{file} is not a distilled explainer, or is damaged. Write one with 'xgame distill'."
        ) from error
