"""The entry module. It imports nothing heavy."""

from xgame import Entry, hookimpl

_ONE_PASS = [
    (
        "topk-grad",
        "gradients:InputTimesGradient",
        "Each word's embedding times its gradient: a quick estimate of what removing it does.",
    ),
    (
        "grad-norm",
        "gradients:GradientNorm",
        "How sensitive the decision is to each word: the norm of its gradient. It has no sign.",
    ),
    (
        "topk-attention",
        "attention:Attention",
        "The attention that each word gets in the last layer, from the [CLS] or output token.",
    ),
    (
        "attention-rollout",
        "attention:Rollout",
        "The attention that reaches each word when it is followed back through all layers.",
    ),
    (
        "grad-attention",
        "attention:GradientAttention",
        "Attention rollout that keeps only the attention whose gradient supports the decision.",
    ),
    (
        "layer-grad",
        "gradients:LayerGradient",
        "Each word's hidden state times its gradient, summed over the model's inner layers.",
    ),
    (
        "attention-knockout",
        "attention:Knockout",
        "Estimates from gradients what the decision would lose if a word got no attention.",
    ),
]
_OTHERS = [
    (
        "erasure",
        "attention:Erasure",
        "Picks the word with the most attention, erases it, and runs the model again, k times.",
    ),
    (
        "integrated-gradients",
        "paths:IntegratedGradients",
        "Adds up each word's gradients as the embeddings move from a blank text to the real one.",
    ),
    (
        "leave-one-out",
        "occlusion:LeaveOneOut",
        "Hides one part of the text at a time, and scores it by the drop in the model's output.",
    ),
    (
        "input-reduction",
        "occlusion:InputReduction",
        "Removes what matters least for as long as the decision holds, and sends what is left.",
    ),
    (
        "lime",
        "sampling:Lime",
        "Runs the model on copies with random parts hidden, and fits a linear weight to each part.",
    ),
    (
        "kernel-shap",
        "sampling:KernelShap",
        "Estimates Shapley values, by a regression on copies of the text with parts hidden.",
    ),
    (
        "captum",
        "by_captum_name:CaptumMethod",
        "A method of the Captum library, by its name there: captum:method=Occlusion.",
    ),
    (
        "pmi",
        "references:PMI",
        "A fixed list of the words associated with one class in the data. It ignores the model.",
    ),
    (
        "human",
        "references:Human",
        "The words that people marked in the data. It is scored against the gold label.",
    ),
    (
        "saved",
        "saved:Saved",
        "Scores that 'xgame explain --json' or another tool wrote to a file: saved:file=FILE.",
    ),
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
