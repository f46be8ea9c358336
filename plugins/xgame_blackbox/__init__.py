"""Classifiers that can only be asked: functions, scikit-learn pipelines and servers."""
