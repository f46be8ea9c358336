"""Shares the model's work among Ray actors."""
