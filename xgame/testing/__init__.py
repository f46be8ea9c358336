"""The contract that every plugin must keep, as checks that anyone can run.

One call checks a plugin, and raises an AssertionError that lists every fault::

    check_explainer("my-explainer")

Or each check becomes a pytest case of its own::

    @parametrize_with_checks(explainers=["my-explainer"])
    def test_contract(check):
        check.run()
"""

from xgame.testing._suite import (
    check_classifier,
    check_explainer,
    check_layperson,
    check_metric,
    parametrize_with_checks,
)

__all__ = [
    "check_classifier",
    "check_explainer",
    "check_layperson",
    "check_metric",
    "parametrize_with_checks",
]
