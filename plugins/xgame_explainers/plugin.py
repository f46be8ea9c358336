"""The entry module. It imports nothing heavy."""

from xgame import Entry, hookimpl

_ONE_PASS = [
    ("topk-grad", "gradients:InputTimesGradient", "Embedding times gradient."),
    ("grad-norm", "gradients:GradientNorm", "The length of the gradient."),
    ("topk-attention", "attention:Attention", "Attention from the token that the head reads."),
    ("attention-rollout", "attention:Rollout", "Attention, followed through all layers."),
    ("grad-attention", "attention:GradientAttention", "Rollout, weighted by gradients."),
    ("layer-grad", "gradients:LayerGradient", "Hidden state times gradient, over the layers."),
    ("attention-knockout", "attention:Knockout", "What is lost if nothing attends to the word."),
]
_OTHERS = [
    ("erasure", "attention:Erasure", "Erases the most attended word, k times."),
    ("integrated-gradients", "paths:IntegratedGradients", "Gradients along a path from no words."),
    ("leave-one-out", "occlusion:LeaveOneOut", "What hiding each word alone does."),
    ("input-reduction", "occlusion:InputReduction", "Removes words while the prediction holds."),
    ("lime", "sampling:Lime", "A linear model of copies with words hidden."),
    ("kernel-shap", "sampling:KernelShap", "Shapley values, estimated by regression."),
    ("captum", "by_captum_name:CaptumMethod", "A Captum method by name: captum:method=Occlusion."),
    ("pmi", "references:PMI", "A fixed list of telling words, blind to the model."),
    ("human", "references:Human", "The data's own highlights, against the gold label."),
    ("saved", "saved:Saved", "Scores from 'xgame explain --json': saved:file=FILE."),
]
# The other methods are the explainers above under Captum's names.
_CAPTUM = [
    f"captum:method={method}"
    for method in (
        "Saliency",
        "GradientShap",
        "NoiseTunnel",
        "Occlusion",
        "ShapleyValueSampling",
        "LayerGradientXActivation",
        "LayerIntegratedGradients",
    )
]


@hookimpl
def xgame_explainers() -> list[Entry]:
    return [
        Entry(
            name,
            f"xgame_explainers._{target}",
            line,
            default=group is _ONE_PASS,
            checked_as=_CAPTUM if name == "captum" else (),
        )
        for group in (_ONE_PASS, _OTHERS)
        for name, target, line in group
    ]
