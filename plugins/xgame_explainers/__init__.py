"""The built-in explainers. docs/explainers.md lists their formulas and options.

Builds on xgame_torch.
"""
