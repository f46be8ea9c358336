"""The types and the small helpers that every layer shares."""
