"""The joint explainer, in a form whose co-trained layperson can be scored after a run."""

import xgame
from xgame_models import Joint


class KeptJoint(Joint):
    """Keeps the explainer that it last fitted."""

    def fit(self, batch: xgame.Batch) -> Joint:
        self.fitted = super().fit(batch)
        return self.fitted
