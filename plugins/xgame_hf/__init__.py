"""Hugging Face models as classifiers. Builds on xgame_torch."""
