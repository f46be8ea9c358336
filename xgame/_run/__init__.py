"""`evaluate` and `explain`, and what surrounds the engine: the budget and the run folder."""
