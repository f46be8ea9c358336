"""Names the kind of a model, so that one that xgame does not handle is refused as what it is."""

import re
from collections.abc import Iterable
from typing import Any

from xgame import UsageError

_OTHER_TASKS = {
    "ForTokenClassification|TOKEN_CLS": "a token classification model",
    "QuestionAnswering|QUESTION_ANS": "a question answering model",
    "ForMultipleChoice": "a multiple choice model",
    "ForNextSentencePrediction": "a next sentence prediction model",
    "For(Entity|EntityPair|EntitySpan)Classification": "an entity classification model",
    "For(Image|Video)Classification|ForObjectDetection|Segmentation$": "an image model",
    "ForAudio|ForCTC|ForXVector|ForSpeech|^Whisper": "an audio model",
}
MASKED = {"ForMaskedLM|ForPreTraining": "a masked language model"}
CLASSIFYING = {"ForSequenceClassification|SEQ_CLS": "a sequence classification model"}
GENERATING = {"ForCausalLM|LMHeadModel|ForConditionalGeneration": "a text generation model"}
_INPUTS = {
    "pixel_values": "an image model",
    "input_values": "an audio model",
    "input_features": "an audio model",
}
CLASSIFIERS_ONLY = "xgame explains classifiers of whole texts: use a sequence classification model."


def kind_of(classes: Iterable[str], kinds: dict[str, str]) -> str | None:
    """Such as "a token classification model (BertForTokenClassification)"."""
    for name in classes:
        for pattern, kind in kinds.items():
            if re.search(pattern, name):
                return f"{kind} ({name})"
    return None


def refuse_other_tasks(name: str, classes: Iterable[str]) -> None:
    """``classes`` are a config's architectures, a model's base classes or an adapter's task."""
    if kind := kind_of(classes, _OTHER_TASKS):
        raise UsageError(f"{name} is {kind}. {CLASSIFIERS_ONLY}")


def check_object(core: Any) -> None:
    """Refuse a model in memory that neither classifies nor generates text."""
    own, classes = type(core), [each.__name__ for each in type(core).__mro__]
    name = core.config.name_or_path or "This model"
    refuse_other_tasks(name, classes)
    if kind := _INPUTS.get(core.main_input_name):
        raise UsageError(f"{name} is {kind} ({own.__name__}). {CLASSIFIERS_ONLY}")
    usable = core.can_generate() or kind_of(classes, CLASSIFYING)
    if own.__module__.startswith("transformers.") and not usable:
        kind = kind_of(classes, MASKED) or f"a {own.__name__}"
        raise UsageError(
            f"{name} is {kind}, which does not classify whole texts. Load a trained classifier "
            "with AutoModelForSequenceClassification."
        )
