"""Which label someone meant by what they wrote into a sheet."""

from collections.abc import Sequence

from xgame_study._grids import Grid
from xgame_study._wording import BULLET, Wording, folded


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
        self._shown, self._all = (
            {(_spaced(c.name), folded(c.name), c.index) for each in some for c in each.choices}
            for some in (shown, wordings)
        )

    def find(self, typed: str) -> int | None:
        """The one label that fits: as typed, less a leading apostrophe, or folded."""
        spaced = _spaced(typed)
        forms = (0, spaced), (0, spaced.removeprefix("'")), (1, folded(typed))
        for names in [self._shown] if any(map(str.isdigit, typed)) else [self._shown, self._all]:
            for part, wanted in forms:
                if typed and len(found := {n[2] for n in names if n[part] == wanted}) == 1:
                    return found.pop()
        return None
