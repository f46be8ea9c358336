"""Running explainers on documents, through the cache."""
