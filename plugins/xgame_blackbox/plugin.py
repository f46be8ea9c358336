"""The entry module. It imports nothing heavy."""

from typing import Any

from xgame import Entry, hookimpl


def _accepts(source: Any) -> bool:
    return callable(source) or hasattr(source, "predict") or hasattr(source, "predict_proba")


# Last, because many white-box models of other plugins are callable too.
@hookimpl(trylast=True)
def xgame_classifiers() -> list[Entry]:
    return [
        Entry(
            "openai:",
            "xgame_blackbox._server:ChatServer",
            "A model on an OpenAI-compatible server. Needs --labels and --base-url.",
        ),
        Entry(
            "function:",
            "xgame_blackbox._objects:load",
            "A function or a scikit-learn pipeline, as FILE.py:NAME. The prefix is optional.",
            accepts=_accepts,
        ),
    ]
