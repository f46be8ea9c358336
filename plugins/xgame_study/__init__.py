"""The game with people as the laypeople."""
