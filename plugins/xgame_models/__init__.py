"""The models of Treviso and Martins (2020), and ``xgame train``. See docs/training.md.

Builds on xgame_torch and xgame_laypeople.
"""
