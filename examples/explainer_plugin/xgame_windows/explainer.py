from dataclasses import dataclass

import numpy as np

import xgame


@dataclass
class Windows:
    """The fall of the log-odds when a word is hidden along with its neighbours.

    A field is an option: ``--explainer windows:reach=2``.
    """

    reach: int = 1

    def explain(self, batch: xgame.Batch) -> list[np.ndarray]:
        places = [np.arange(len(words)) for words in batch.words]
        masks = [abs(place[:, None] - place) <= self.reach for place in places]
        pairs = zip(batch.log_odds, batch.log_odds_without(masks), strict=True)
        return [whole - without for whole, without in pairs]
