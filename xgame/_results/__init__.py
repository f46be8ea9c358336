"""From hits to a verdict, and the run that stores and shows it."""
