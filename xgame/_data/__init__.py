"""Documents by split: finding a source's reader, sampling, labels, near-duplicates and folds."""
