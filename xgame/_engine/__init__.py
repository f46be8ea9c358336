"""The engine: from documents to decisions, word scores, messages and metrics."""
