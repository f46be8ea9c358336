"""``captum:method=NAME``: the Captum methods that are known to work on text, by Captum's names."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from xgame import Batch, UsageError
from xgame.toolkit import limited
from xgame_explainers import _layers, _paths, _sampling
from xgame_explainers._gradients import InputTimesGradient
from xgame_explainers._occlusion import LeaveOneOut


class Saliency:
    """The gradient's absolute values, summed. It has no sign."""

    needs = ("gradients",)

    def explain(self, batch: Batch) -> Sequence[ArrayLike]:
        return batch.to_words([np.abs(g).sum(axis=1) for g in batch.gradients()])


# The first three equal Captum's, but share their model calls with other explainers.
METHODS: dict[str, Any] = {
    "Saliency": Saliency,
    "InputXGradient": InputTimesGradient,
    "FeatureAblation": LeaveOneOut,
    "IntegratedGradients": _paths.IntegratedGradients,
    "GradientShap": _paths.GradientShap,
    "NoiseTunnel": _paths.SmoothGrad,
    "Occlusion": _sampling.Occlusion,
    "ShapleyValueSampling": _sampling.ShapleyValueSampling,
    "Lime": _sampling.Lime,
    "KernelShap": _sampling.KernelShap,
    "LayerGradientXActivation": _layers.LayerGradientXActivation,
    "LayerIntegratedGradients": _layers.LayerIntegratedGradients,
    "LayerConductance": _layers.LayerConductance,
    "InternalInfluence": _layers.InternalInfluence,
    "LayerGradientShap": _layers.LayerGradientShap,
    "LayerActivation": _layers.LayerActivation,
}
_NO_RULES = "has no rules for GELU, layer norm or attention, so on a transformer it"
_ONLY_RELU = "changes only ReLU layers, so on most transformers it equals the plain gradient"
REFUSED = {
    "DeepLift": f"{_NO_RULES} equals input times gradient (topk-grad)",
    "DeepLiftShap": f"{_NO_RULES} equals input times gradient (topk-grad)",
    "LayerDeepLift": f"{_NO_RULES} equals LayerGradientXActivation",
    "LayerDeepLiftShap": f"{_NO_RULES} equals LayerGradientXActivation",
    "LayerLRP": f"{_NO_RULES} cannot run",
    "LayerGradCam": "is made for the convolutions of image models",
    "LRP": f"{_NO_RULES} cannot run",
    "GuidedBackprop": _ONLY_RELU,
    "Deconvolution": _ONLY_RELU,
    "GuidedGradCam": "is made for the convolutions of image models",
    "FeaturePermutation": "swaps words between documents, so its scores depend on the batch",
}


def _key(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")


@limited
class CaptumMethod:
    """A Captum method by its name, with that method's own options.

    A method that cannot run on a text model, or would only repeat another there, is refused.
    """

    def __init__(
        self,
        method: str,
        samples: int | None = None,
        steps: int | None = None,
        baseline: str | None = None,
        window: int | None = None,
        noise: float | None = None,
        layer: int | None = None,
    ) -> None:
        names = {_key(name): name for name in (*METHODS, *REFUSED)} | {"smoothgrad": "NoiseTunnel"}
        name = names.get(_key(method), method)
        if name not in METHODS:
            why = REFUSED.get(name, "is not among the methods that xgame has tested")
            raise UsageError(f"Captum's {name} {why}. Choose from: {', '.join(METHODS)}.")
        kind = METHODS[name]
        given: dict[str, Any] = {"samples": samples, "steps": steps, "baseline": baseline}
        given |= {"window": window, "noise": noise, "layer": layer}
        fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
        taken = [field.name for field in fields if field.name in given]
        options = {key: value for key, value in given.items() if value is not None}
        for key in options.keys() - set(taken):
            raise UsageError(f"{name} has no option {key}. It has: {', '.join(taken) or 'none'}.")
        self._method = kind(**options)
        self.needs: Sequence[str] = getattr(self._method, "needs", ())
        self.reads_layers: Sequence[int] | None = getattr(self._method, "reads_layers", None)

    def explain(self, batch: Batch) -> Any:
        return self._method.explain(batch)
