"""The race on made-up fold scores whose true winner is known.

The statistical tests are seeded. Under a new seed each would fail falsely less than once in 1,000 times.
"""

import numpy as np
import pytest
from sklearn.model_selection import KFold, LeaveOneOut, TimeSeriesSplit

from orchestrator.results.records import Split
from orchestrator.scheduling.race import Race, fold_order, in_time_order

LEADERS = np.array(
    [
        [0.700, 0.903, 0.801, 0.852, 0.754],
        [0.704, 0.891, 0.797, 0.843, 0.745],
        [0.688, 0.897, 0.786, 0.849, 0.741],
    ]
)


def splits(cv, rows=60):
    return [Split(*pair) for pair in cv.split(np.zeros(rows))]


FIVE = splits(KFold(5))


def rule_after(rows, folds=FIVE, adaptive=False):
    race = Race(folds, adaptive)
    for row in rows:
        race.add(row)
    return race.rule


def folds_run(scores, folds, adaptive=False):
    """How many folds each candidate gets, when each is raced against all before it."""
    race, counts = Race(folds, adaptive), []
    for row in scores[:, fold_order(folds)]:
        stops = (k for k in range(1, len(row)) if race.rule and race.rule.should_prune(row[:k]))
        counts.append(next(stops, len(row)))
        if counts[-1] == len(row):
            race.add(row)
    return np.array(counts)


def race_repeatedly(draw, folds, runs):
    """The share of runs that keep a winner, and the factor by which work falls."""
    rng, kept, work = np.random.default_rng(0), [], []
    for _ in range(runs):
        scores = draw(rng)
        counts, means = folds_run(scores, folds), scores.mean(axis=1)
        kept.append(means[counts == len(folds)].max() >= means.max() - 1e-12)
        work.append(counts.mean() / len(folds))
    return np.mean(kept), 1 / np.mean(work)


def noisy(rng):
    return -rng.exponential(5, (60, 1)) + rng.normal(0, 20, 5) + rng.normal(0, 0.5, (60, 5))


@pytest.fixture(scope="module")
def noisy_races():
    return race_repeatedly(noisy, FIVE, 100)


def test_the_winner_is_kept_though_folds_differ_more_than_candidates(noisy_races):
    kept, _ = noisy_races
    assert kept >= 0.86


def test_a_race_halves_the_work(noisy_races):
    _, saving = noisy_races
    assert saving > 2


def test_leave_one_out_on_sorted_classes_keeps_the_winner():
    def hits(rng):
        """Candidates trade one class against the other, and each row is right or wrong."""
        skill, bias = 2 - rng.exponential(1, (20, 1)), rng.normal(0, 0.7, (20, 1))
        return 1.0 * (
            skill + bias * np.repeat([1, -1], 20) + rng.normal(0, 0.3, (20, 40)) > rng.normal(size=40)
        )

    kept, saving = race_repeatedly(hits, splits(LeaveOneOut(), 40), 50)
    assert kept >= 0.9
    assert saving > 1.4


def test_a_time_series_keeps_the_winner_when_early_folds_favour_simple_models():
    def crossing(rng):
        return noisy(rng) + rng.normal(0, 1, (60, 1)) * np.linspace(-1, 1, 5)

    kept, saving = race_repeatedly(crossing, splits(TimeSeriesSplit(5)), 60)
    assert kept >= 0.85
    assert saving > 1.5


def test_a_time_series_is_told_from_other_splits():
    assert in_time_order(splits(TimeSeriesSplit(5)))
    assert not in_time_order(FIVE)


def test_a_time_series_starts_with_its_latest_fold():
    assert fold_order(splits(TimeSeriesSplit(5)))[0] == 4


def test_one_fold_of_a_time_series_never_decides():
    rule = rule_after(LEADERS, splits(TimeSeriesSplit(5)))
    assert [rule.should_prune([0.0] * k) for k in (1, 2)] == [False, True]


@pytest.mark.parametrize("count", [11, 40, 150])
def test_every_prefix_of_many_folds_is_spread_over_the_data(count):
    order = np.array(fold_order(splits(LeaveOneOut(), count)))
    assert sorted(order) == list(range(count))
    assert np.abs(np.cumsum(np.where(order < count / 2, 1, -1))).max() <= 4


def test_nothing_is_pruned_until_three_different_candidates_are_complete():
    assert rule_after([*LEADERS[:2], LEADERS[0], [np.inf] * 5, [np.nan] * 5]) is None
    assert rule_after(LEADERS) is not None


def test_a_fold_is_judged_by_how_hard_it_is():
    rule = rule_after(LEADERS)
    assert not rule.should_prune([0.698])
    assert rule.should_prune([0.698, 0.8])
    assert rule.estimate(LEADERS[0, :1] - 0.1) == pytest.approx(LEADERS[0].mean() - 0.1, abs=0.005)


def test_a_candidate_that_ran_every_fold_is_never_pruned():
    assert not rule_after(LEADERS).should_prune([0.0] * 5)


def test_one_that_keeps_up_with_the_best_is_never_pruned():
    rows = [[0.5, 1, 1, 1, 1], *(np.array([0.9, 0.8, 0.8, 0.8, 0.8]) - np.arange(1, 6)[:, None] / 100)]
    assert not rule_after(rows, adaptive=True).should_prune([0.5])


def test_one_wrong_row_does_not_prune_a_candidate_among_ties():
    rows = np.ones((4, 50)) - np.eye(50)[-4:]
    rule = rule_after(rows, splits(LeaveOneOut(), 50))
    assert not rule.should_prune([0, 1, 1, 1, 1])
    assert rule.should_prune([0, 1, 0, 1, 1])


def test_an_infinite_loss_ends_a_candidate():
    assert rule_after(LEADERS).should_prune([-np.inf])
    assert not rule_after(LEADERS).should_prune([np.inf])


def test_pruning_does_not_depend_on_the_scale_or_offset_of_the_metric():
    scores = noisy(np.random.default_rng(1))
    for other in (scores * 1e-15, scores * 1e9, scores + 1000):
        np.testing.assert_array_equal(folds_run(other, FIVE), folds_run(scores, FIVE))


def test_an_adaptive_searcher_prunes_more():
    scores = noisy(np.random.default_rng(2))
    assert folds_run(scores, FIVE, adaptive=True).sum() < folds_run(scores, FIVE).sum()


def test_a_pruned_candidate_is_estimated_below_the_best():
    scores = noisy(np.random.default_rng(2))
    rule = rule_after(scores[:20], adaptive=True)
    estimates = [rule.estimate(row[:2]) for row in scores if rule.should_prune(row[:2])]
    assert max(estimates) < scores[:20].mean(axis=1).max()
