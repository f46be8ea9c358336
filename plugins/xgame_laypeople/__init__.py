"""The built-in laypeople.

Builds on xgame_hf.
"""
