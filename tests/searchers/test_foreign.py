import numpy as np
import optuna.distributions as optuna
import pytest
from ray import tune
from scipy import stats

from searchers import Choice, Float, Int, Space


def read(value):
    return Space({"x": value}).branches[0]["x"]


@pytest.mark.parametrize(
    ("foreign", "ours"),
    [
        (stats.uniform(1, 2), Float(1, 3)),
        (stats.loguniform(0.1, 10), Float(0.1, 10, log=True)),
        (stats.randint(1, 5), Int(1, 4)),
        (optuna.IntDistribution(1, 9, step=2), Int(1, 9, step=2)),
        (optuna.FloatDistribution(0.1, 1, log=True), Float(0.1, 1, log=True)),
        (optuna.CategoricalDistribution(["a", None]), Choice(["a", None])),
        (tune.uniform(0, 2), Float(0, 2)),
        (tune.qloguniform(0.1, 2, 0.1), Float(0.1, 2, log=True, step=0.1)),
        (tune.randint(1, 5), Int(1, 4)),
        (tune.lograndint(1, 5), Int(1, 4, log=True)),
        (tune.qrandint(1, 10, 5), Int(5, 10, step=5)),
        (tune.choice([1, "a"]), Choice([1, "a"])),
        (tune.grid_search([1, 2]), Choice([1, 2])),
        (np.array([1, 2]), Choice([1, 2])),
        (range(3), Choice([0, 1, 2])),
        (("a", "b"), Choice(["a", "b"])),
    ],
)
def test_other_libraries_keep_their_meaning(foreign, ours):
    assert read(foreign) == ours


def test_a_scipy_distribution_keeps_its_shape():
    dimension = read(stats.expon(scale=10))
    assert dimension.at(0.5) == pytest.approx(10 * np.log(2))
    assert (dimension.low, dimension.high) == (0, None)


def test_a_scipy_distribution_has_a_stable_repr():
    assert repr(read(stats.expon(scale=10))) == "scipy.stats.expon(scale=10)"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: read((0.001, 100)), r"'x'.*ambiguous.*Float\(0.001, 100\)"),
        (lambda: read(3), r"'x'.*write \[3\]"),
        (lambda: read(stats.loguniform(0, 1)), "invalid arguments"),
        (lambda: read(stats.loguniform), "Call it with"),
        (lambda: read(tune.sample_from(lambda _: 1)), "sample_from"),
    ],
)
def test_bad_input_names_the_fix(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()
