"""The game for translation: k source words for each output token."""
