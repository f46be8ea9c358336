import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import balanced_accuracy_score
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.power import TTestPower

from xgame._results.statistics import (
    balanced_share,
    documents_to_settle,
    holm,
    paired,
    share_interval,
)
from xgame.toolkit import Tally, conclude, judge


@pytest.mark.parametrize(("hits", "size"), [(0, 20), (13, 20), (20, 20), (410, 500)])
def test_interval_of_independent_documents_is_wilsons(hits, size):
    expected = stats.binomtest(hits, size).proportion_ci(method="wilson")
    assert share_interval(np.arange(size) < hits, np.arange(size)) == pytest.approx(expected)


def test_copies_of_documents_add_no_certainty():
    hits, groups = np.arange(200) < 150, np.arange(200)
    copied = share_interval(np.tile(hits, 5), np.tile(groups, 5))
    assert copied == pytest.approx(share_interval(hits, groups), abs=1e-3)
    other = np.arange(200) % 3 > 0
    copied = paired(np.tile(hits, 5), np.tile(other, 5), np.tile(groups, 5))
    assert copied.interval == pytest.approx(paired(hits, other, groups).interval, abs=1e-3)


def test_paired_test_is_the_t_test_with_one_more_disagreement():
    rng = np.random.default_rng(0)
    a, b = rng.random(2000) < 0.73, rng.random(2000) < 0.7
    expected = stats.ttest_rel(a.astype(float), b.astype(float))
    found = paired(a, b, np.arange(2000))
    assert found.mean == pytest.approx(a.mean() - b.mean())
    assert expected.pvalue < found.p == pytest.approx(expected.pvalue, rel=0.02)
    assert found.interval == pytest.approx(expected.confidence_interval(), abs=1e-4)


def test_rows_that_always_agree_do_not_differ():
    found = paired([1, 0] * 10, [1, 0] * 10, range(20))
    assert found.p == 1
    assert found.interval[0] < 0 < found.interval[1]


def test_holm_by_hand_and_by_statsmodels():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
    p = np.random.default_rng(0).random(40).round(2) ** 3
    assert holm(list(p)) == pytest.approx(multipletests(p, method="holm")[1])
    assert holm([]) == []


def test_documents_to_settle_is_the_power_calculation():
    rng = np.random.default_rng(0)
    a, b = rng.random(400) < 0.73, rng.random(400) < 0.7
    found = paired(a, b, np.arange(400))
    effect = 0.03 / np.std(a.astype(float) - b, ddof=1)
    expected = TTestPower().solve_power(effect, alpha=0.05 / 3, power=0.8)
    assert documents_to_settle(0.03, found.interval, 400, 3) == pytest.approx(expected, rel=0.02)


def tie(documents):
    """The conclusion on two explainers with the same hits, which beat random."""
    steps = {"a": 1, "b": 1, "random": 2, "no-words": 2}
    tallies = [
        Tally(name, 0 if name == "no-words" else 5, step > 1, 5, dict(enumerate(hits)))
        for name, step in steps.items()
        for hits in [np.arange(documents) % step == 0]
    ]
    return conclude(*judge(tallies, np.arange(documents), 1, "bow"), [5], False)


def test_a_tie_on_few_documents_needs_more_even_if_the_two_never_disagree():
    # The least variance of a difference of 2 points; a = b and random = no-words are open.
    needed = TTestPower().solve_power(0.02 / np.sqrt(0.02 * 0.98), alpha=0.05 / 2, power=0.8)
    assert tie(60)["more_documents"] == pytest.approx(needed - 60, abs=10)


def test_a_tie_on_enough_documents_asks_for_no_more():
    conclusion = tie(1000)
    assert (conclusion["best"], conclusion["more_documents"]) == (["a", "b"], 0)
    assert "a and b differ by 0.0 points, on enough documents" in conclusion["text"]


def test_balanced_share_is_balanced_accuracy():
    answers, guesses = np.array(list("aaaaaabbbc")), np.array(list("aaaaabbaac"))
    expected = balanced_accuracy_score(answers, guesses)
    assert balanced_share(answers == guesses, answers) == pytest.approx(expected)


def test_unequal_groups_get_the_jackknife_variance():
    rng = np.random.default_rng(0)
    a, b, groups = rng.random(300) < 0.7, rng.random(300) < 0.5, rng.geometric(0.1, 300)
    gains, names = a.astype(float) - b, np.unique(groups)
    shifts = np.array([gains[groups != name].mean() - gains.mean() for name in names])
    error = np.sqrt(shifts @ shifts * (len(names) - 1) / len(names) + 1 / 300**2)
    expected = stats.t.interval(0.95, len(names) - 1, gains.mean(), error)
    assert paired(a, b, groups).interval == pytest.approx(expected)


def test_one_text_with_many_copies_makes_no_sure_difference():
    groups = np.maximum(np.arange(200) - 139, 0)
    assert paired(np.ones(200), groups > 0, groups).p > 0.3


@pytest.mark.parametrize(("unsure", "csr"), [(range(25, 55), "50.0%"), (range(31, 100), "69.0%")])
def test_only_what_beats_random_is_named_best(unsure, csr):
    """``sure`` gets all that random gets and more; ``unsure`` gets other documents."""
    size = 60 if csr == "50.0%" else 100
    hits = {"sure": range(size * 2 // 3), "unsure": unsure, "random": range(size // 2 + 3)}
    tallies = [
        Tally(name, 5, name == "random", 5, {i: i in own for i in range(size)})
        for name, own in hits.items()
    ]
    results, comparisons = judge(tallies, np.arange(size), 1, "bow")
    assert [row["beats_random"] for row in results] == [True, False, None]
    conclusion = conclude(results, comparisons, [5], False)
    assert conclusion["best"] == ["sure"]
    assert "sure conveys the classifier's decisions better than random" in conclusion["headline"]
    assert (
        f"unsure ({csr}) is not significantly worse, but not significantly better than"
        in conclusion["text"]
    )
