"""Reads documents from files, folders, Python values and Hugging Face datasets.

Builds on xgame_hf.
"""
