"""Names the kind of a model, so that one that xgame does not handle is refused as what it is."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from xgame import UsageError

_TASKS = {
    "tagging": {"ForTokenClassification|TOKEN_CLS": "a token classification model"},
    "answering": {"ForQuestionAnswering|QUESTION_ANS": "a question answering model"},
}
_UNHANDLED = {
    "QuestionAnswering": "a question answering model for more than text",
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


class OtherHead(UsageError):
    """A model that has the head of this ``task``, where another was asked for."""

    def __init__(self, message: str, task: str) -> None:
        super().__init__(message)
        self.task = task


def kind_of(classes: Iterable[str], kinds: dict[str, str]) -> str | None:
    """Such as "a token classification model (BertForTokenClassification)"."""
    for name in classes:
        for pattern, kind in kinds.items():
            if re.search(pattern, name):
                return f"{kind} ({name})"
    return None


def is_cross_encoder(config: Any) -> bool:
    """Whether sentence-transformers has marked the configuration as that of a cross-encoder."""
    marks = ("sbert_ce_default_activation_function", "sentence_transformers")
    return any(hasattr(config, each) for each in marks)


def task_of(auto_class: Any) -> str | None:
    """The task that reads the head of this auto class at each token, if there is one."""
    names = [getattr(auto_class, "__name__", "")]
    return next((task for task, kinds in _TASKS.items() if kind_of(names, kinds)), None)


def refuse_other_tasks(name: str, classes: Sequence[str], wanted: str | None = None) -> None:
    """``classes`` are a config's architectures, a model's base classes or an adapter's task."""
    for task, kinds in _TASKS.items():
        if kind := kind_of(classes, kinds):
            if task == wanted:
                return
            raise OtherHead(f"{name} is {kind}. Name it alone, with --task {task}.", task)
    if wanted and (kind := kind_of(classes, _UNHANDLED | MASKED | CLASSIFYING | GENERATING)):
        raise UsageError(f"{name} is {kind}. For {wanted}, use {_needed(wanted)}.")
    if kind := kind_of(classes, _UNHANDLED):
        raise UsageError(f"{name} is {kind}, which xgame does not explain. Use another model.")


def _needed(task: str) -> str:
    return next(iter(_TASKS[task].values()))


def check_object(core: Any, wanted: str | None = None) -> None:
    """Refuse a model in memory that is not for the wanted task; or else that neither classifies
    nor generates text."""
    own, classes = type(core), [each.__name__ for each in type(core).__mro__]
    name = core.config.name_or_path or "This model"
    refuse_other_tasks(name, classes, wanted)
    if kind := _INPUTS.get(core.main_input_name):
        raise UsageError(f"{name} is {kind} ({own.__name__}). {CLASSIFIERS_ONLY}")
    if wanted:
        if own.__module__.startswith("transformers.") and not kind_of(classes, _TASKS[wanted]):
            raise UsageError(f"{name} is a {own.__name__}. For {wanted}, use {_needed(wanted)}.")
        return
    usable = core.can_generate() or kind_of(classes, CLASSIFYING)
    if own.__module__.startswith("transformers.") and not usable:
        kind = kind_of(classes, MASKED) or f"a {own.__name__}"
        raise UsageError(
            f"{name} is {kind}, which does not classify whole texts. Load a trained classifier "
            "with AutoModelForSequenceClassification."
        )
