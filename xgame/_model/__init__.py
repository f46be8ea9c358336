"""Loading a classifier, running it in batches, and the view of it that explainers get."""
