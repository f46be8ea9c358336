"""Chooses the right classifier for a Hub id, a folder, a pipeline or a model in memory."""

from pathlib import Path
from typing import Any

from transformers import Pipeline, TextClassificationPipeline, ZeroShotClassificationPipeline

from xgame import Classifier, ClassifierOptions, UsageError
from xgame_hf._kinds import CLASSIFIERS_ONLY
from xgame_hf._llm import LanguageModel
from xgame_hf._parts import core_of, in_memory, load_parts
from xgame_hf._sequence import SequenceClassifier
from xgame_hf._zero_shot import ZeroShot


def load(source: Any, options: ClassifierOptions) -> Classifier:
    if isinstance(source, str | Path):
        return SequenceClassifier(*load_parts(str(source), options), options)
    model, tokenizer = in_memory(source, options)
    if isinstance(source, ZeroShotClassificationPipeline):
        return ZeroShot(model, tokenizer, options, source)
    if core_of(model).can_generate():
        return LanguageModel(model, tokenizer, options)
    if not isinstance(source, Pipeline):
        return SequenceClassifier(model, tokenizer, options)
    own = not type(source).__module__.startswith("transformers.")
    if not (own or isinstance(source, TextClassificationPipeline)):
        raise UsageError(f"This is a {source.task} pipeline. {CLASSIFIERS_ONLY}")
    return SequenceClassifier(model, tokenizer, options, source)
