"""The entry module. It imports nothing heavy."""

from xgame import Entry, hookimpl


def _entry(name: str, target: str, help: str, default: bool = False) -> Entry:
    return Entry(name, f"xgame_explainers.{target}", help, default=default)


@hookimpl
def xgame_explainers() -> list[Entry]:
    return [
        _entry("random", "references:Random", "Words drawn at random: the baseline to beat."),
        _entry("topk-grad", "gradients:InputTimesGradient", "Embedding times gradient.", True),
        _entry("grad-norm", "gradients:GradientNorm", "The length of the gradient.", True),
        _entry("topk-attention", "attention:Attention", "Attention from the token read.", True),
    ]
