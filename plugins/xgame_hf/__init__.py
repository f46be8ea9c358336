"""Hugging Face models as classifiers.

Builds on xgame_blackbox and xgame_torch.
"""
