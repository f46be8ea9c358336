"""The built-in laypeople. ``vectors`` builds on xgame_hf."""
