"""The tasks regression, tagging and answering, for Hugging Face models and plain functions.

Builds on xgame_hf and xgame_torch.
"""
