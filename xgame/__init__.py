"""Which explanation method best conveys the decisions of a text classifier?

Every public name is imported on first use, so that ``import xgame`` costs nothing and a
plugin's entry module stays light.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from xgame.batch import Batch as Batch
    from xgame.classifiers import load_classifier as load_classifier
    from xgame.classifiers import predict as predict
    from xgame.data import read_data as read_data
    from xgame.documents import Document as Document
    from xgame.errors import UsageError as UsageError
    from xgame.errors import XgameError as XgameError
    from xgame.errors import require as require
    from xgame.evaluation import evaluate as evaluate
    from xgame.explanations import Explanation as Explanation
    from xgame.explanations import explain as explain
    from xgame.feedback import collecting_notices as collecting_notices
    from xgame.feedback import notice as notice
    from xgame.feedback import printable as printable
    from xgame.feedback import progress as progress
    from xgame.hooks import Entry as Entry
    from xgame.hooks import hookimpl as hookimpl
    from xgame.names import parse_name as parse_name
    from xgame.options import ClassifierOptions as ClassifierOptions
    from xgame.protocols import Classifier as Classifier
    from xgame.protocols import Explainer as Explainer
    from xgame.protocols import Layperson as Layperson
    from xgame.protocols import Message as Message
    from xgame.protocols import Selection as Selection
    from xgame.protocols import TokenClassifier as TokenClassifier
    from xgame.protocols import Tokens as Tokens
    from xgame.registry import list_plugins as list_plugins
    from xgame.run import Run as Run
    from xgame.run import load as load
    from xgame.tasks import Task as Task
    from xgame.trials import Finding as Finding
    from xgame.trials import Trial as Trial
    from xgame.words import split_words as split_words
    from xgame.words import word_spans as word_spans

__version__ = "0.1.0"

_MODULES = {
    "batch": ["Batch"],
    "classifiers": ["load_classifier", "predict"],
    "data": ["read_data"],
    "documents": ["Document"],
    "errors": ["UsageError", "XgameError", "require"],
    "evaluation": ["evaluate"],
    "explanations": ["Explanation", "explain"],
    "feedback": ["collecting_notices", "notice", "printable", "progress"],
    "hooks": ["Entry", "hookimpl"],
    "names": ["parse_name"],
    "options": ["ClassifierOptions"],
    "protocols": [
        "Classifier",
        "Explainer",
        "Layperson",
        "Message",
        "Selection",
        "TokenClassifier",
        "Tokens",
    ],
    "registry": ["list_plugins"],
    "run": ["Run", "load"],
    "tasks": ["Task"],
    "trials": ["Finding", "Trial"],
    "words": ["split_words", "word_spans"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'xgame' has no attribute {name!r}")
    return getattr(import_module(f"xgame.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
