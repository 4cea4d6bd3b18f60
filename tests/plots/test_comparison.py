import pytest

from orchestrator import plots
from orchestrator.plots import Entry, comparison
from tests.plots.cases import named

pytestmark = pytest.mark.filterwarnings("error")


def test_before_and_after_follows_the_direction():
    figure = plots.before_after([3, 3, 3], [1, 1, 4], direction="minimize")
    assert figure.layout.title.subtitle.text == "Tuning is better on 2 of 3 folds, and worse on 1."
    assert list(named(figure, "tuned")[0].x) == [1, 1, 4, 2]


@pytest.fixture(scope="module")
def losses():
    entries = [Entry("broken", None), Entry("far", 3), Entry("near", 2, tied=True), Entry("top", 1, 0.5)]
    return plots.leaderboard([*entries, Entry("diverged", 1e9)], baseline=5, direction="minimize")


def test_the_leaderboard_runs_from_the_best_to_the_failed(losses):
    assert losses.layout.yaxis.ticktext == ("top", "near", "far", "diverged", "broken (failed)")


def test_the_leaderboard_marks_ties(losses):
    assert list(named(losses, "indistinguishable from the best")[0].y) == [1]


def test_the_scale_ends_at_the_baseline_when_a_model_diverged(losses):
    assert 5 < losses.layout.xaxis.range[1] < 6


def test_a_near_tie_at_the_top_does_not_push_the_others_off_the_scale():
    entries = [Entry(str(score), score, 0.03, seconds=1) for score in (0.52297, 0.52296, 0.42)]
    assert sorted(named(plots.score_against_time(entries), "other models")[0].y) == [0.42, 0.52296]
    assert plots.leaderboard(entries).layout.xaxis.range[0] < 0.42


TIMED = [Entry(str(i), 1 - i / 10, seconds=seconds) for i, seconds in enumerate([9, 20, 3, 3, 0])]


def test_the_front_holds_the_models_that_no_quicker_one_beats():
    assert comparison.pareto_front(TIMED) == [0, 2, 4]


def test_of_many_models_only_the_front_is_labelled():
    assert len(plots.score_against_time(TIMED * 40).layout.annotations) == 3
