"""Which label someone meant by what they wrote into a sheet."""

from collections.abc import Callable, Sequence

from xgame_study._grids import Grid
from xgame_study._wording import BULLET, Choice, Wording, folded


def _spaced(text: str) -> str:
    return " ".join(text.split())


class SheetLabels:
    """The names that a sheet shows come first, since the wording may have changed since.

    No other name with a digit counts: where the label 0 is shown as "1 star", "1" is not label 1.
    """

    def __init__(self, grid: Grid, wordings: Sequence[Wording], is_sheet: bool) -> None:
        """``wordings`` are all that the study has had, the present one first."""
        cells = {_spaced(cell).removeprefix("'") for row in grid for cell in row}
        bullets = [f"{cell}:" for cell in cells if cell.startswith(BULLET)]

        def in_bullets(wording: Wording) -> bool:
            starts = (f"{BULLET}{_spaced(each.name)}:" for each in wording.choices)
            return all(any(line.startswith(each) for line in bullets) for each in starts)

        shown = (
            [each for each in wordings if _spaced(each.listed) in cells]
            or list(filter(in_bullets, wordings))
            or (wordings[:1] if is_sheet else wordings)
        )
        self.names = [each.name for each in shown[0].choices]
        self._shown = [choice for each in shown for choice in each.choices]
        self._all = [choice for each in wordings for choice in each.choices]

    def find(self, typed: str) -> int | None:
        """The index of the one label that matches, or None."""
        if not typed:
            return None
        found = _match(typed, self._shown)
        if found is None and not any(map(str.isdigit, typed)):
            return _match(typed, self._all)
        return found


def _match(typed: str, choices: Sequence[Choice]) -> int | None:
    """Try the text as typed, then without a leading apostrophe, then normalised."""
    attempts: list[tuple[Callable[[str], str], str]] = [
        (_spaced, _spaced(typed)),
        (_spaced, _spaced(typed).removeprefix("'")),
        (folded, folded(typed)),
    ]
    for normalise, wanted in attempts:
        found = {choice.index for choice in choices if normalise(choice.name) == wanted}
        if len(found) == 1:
            return found.pop()
    return None
