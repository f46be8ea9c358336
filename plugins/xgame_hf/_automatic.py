"""Chooses the right classifier for a Hub id, a folder, a pipeline or a model in memory."""

from pathlib import Path
from typing import Any

from xgame import Classifier, ClassifierOptions, UsageError
from xgame_hf._llm import LanguageModel
from xgame_hf._parts import in_memory, load_parts
from xgame_hf._sequence import SequenceClassifier
from xgame_hf._zero_shot import ZeroShot


def load(source: Any, options: ClassifierOptions) -> Classifier:
    if isinstance(source, str | Path):
        return SequenceClassifier(*load_parts(str(source), options), options)
    model, tokenizer = in_memory(source, options)
    if type(source).__name__ == "ZeroShotClassificationPipeline":
        return ZeroShot(model, tokenizer, options)
    core = model.get_base_model() if hasattr(model, "get_base_model") else model
    if core.can_generate():
        return LanguageModel(model, tokenizer, options)
    name = type(core).__name__
    if type(core).__module__.startswith("transformers.") and "SequenceClassification" not in name:
        raise UsageError(
            f"A {name} does not classify whole texts. Load the model with "
            "AutoModelForSequenceClassification."
        )
    return SequenceClassifier(model, tokenizer, options)
