"""A scikit-learn pipeline as a black box.

python examples/wrap_sklearn.py
xgame explain --classifier examples/wrap_sklearn.py:pipeline "Not worth the money."
"""

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import xgame

reviews = xgame.read_data().splits["all"].documents  # The bundled, model-written sample.
train, test = reviews[:300], reviews[300:]
pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10))
pipeline.fit([each.text for each in train], [each.label for each in train])

if __name__ == "__main__":
    print(xgame.evaluate(pipeline, test, ["leave-one-out", "pmi"], k=3, layperson="bow"))
