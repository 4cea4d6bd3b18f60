"""Which parameters move the score by more than chance: the noise floor of their importance.

An adaptive searcher leaves a useless parameter wherever it was when the scores got good, so each parameter is
judged with the others known. The test is a Bayes factor: how much likelier the scores' ranks are under a
Gaussian process that has the parameter than under one that lacks it.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.stats import rankdata

from orchestrator.plots.arrays import Floats, sample_rows
from orchestrator.plots.scales import Scale
from orchestrator.plots.trials import TrialArrays
from orchestrator.results.records import Rows

_MIN_LOG_BAYES_FACTOR = np.log(50)
#: The log Bayes factor that keeps a parameter in the model while the others are judged.
_PENALTY = 1
#: A sample has the first trials, which cover the space, and others at random.
_MAX_TRIALS, _FIRST_TRIALS = 200, 50
#: The length scales that are tried, in widths of a parameter's range, and the ratios of noise to signal.
_LENGTHS = (0.2, 0.5, 1.5)
_NOISES = (0.01, 0.1, 1, 10)


def relevant(trials: TrialArrays, scales: Sequence[Scale]) -> set[str]:
    """The names of those of `scales` that the trials show to have an effect."""
    rows = np.flatnonzero(np.isfinite(trials.estimates))
    rows = rows[sample_rows(len(rows), _MAX_TRIALS, range(_FIRST_TRIALS))]
    ranks = rankdata(trials.estimates[rows])
    if len(np.unique(ranks)) < 2:
        return set()
    distances = {scale.name: _squared_distances(trials, scale, rows) for scale in scales}
    # From all parameters, the selection sees those that act only together. From none, it is not distracted.
    starts = [
        {name: distances[name] / _LENGTHS[-1] ** 2 for name in names} for names in (list(distances), [])
    ]
    _, factors = max((_select(start, distances, ranks) for start in starts), key=lambda found: found[0])
    return {name for name, factor in factors.items() if factor > _MIN_LOG_BAYES_FACTOR}


def _select(
    model: dict[str, Floats], distances: dict[str, Floats], ranks: Floats
) -> tuple[float, dict[str, float]]:
    """Add or drop each parameter in turn, twice over. `model` has the scaled distances of those that are in.

    Returns the last model's penalised log likelihood, and each parameter's log Bayes factor.
    """
    factors, zeros = {}, np.zeros((len(ranks), len(ranks)))
    for name in [*distances] * 2:
        model.pop(name, None)
        others = sum(model.values(), zeros)
        terms = [distances[name] / length**2 for length in _LENGTHS]
        likelihoods = [_log_likelihood(others + term, ranks) for term in terms]
        factors[name] = max(likelihoods) - _log_likelihood(others, ranks)
        if factors[name] > _PENALTY:
            model[name] = terms[int(np.argmax(likelihoods))]
    return _log_likelihood(sum(model.values(), zeros), ranks) - _PENALTY * len(model), factors


def _squared_distances(trials: TrialArrays, scale: Scale, rows: Rows) -> Floats:
    """A trial that lacks the parameter gets a value at random, or it would stand in for its condition."""
    values = scale.normalize(scale.positions[rows])
    absent = np.array([scale.name not in trials.params[row] for row in rows])
    if not absent.all():
        values[absent] = np.random.default_rng(0).choice(values[~absent], absent.sum())
    differences = np.subtract.outer(values, values)
    return (differences != 0).astype(float) if scale.kind == "category" else differences**2


def _log_likelihood(squared_distances: Floats, ranks: Floats) -> float:
    """Under a Matern kernel, at the best signal and noise, up to a constant."""
    distances = np.sqrt(3 * squared_distances)
    kernel, centred = (1 + distances) * np.exp(-distances), ranks - ranks.mean()
    likelihoods = []
    for noise in _NOISES:
        factor = cholesky(kernel + noise * np.eye(len(ranks)), lower=True, check_finite=False)
        whitened = solve_triangular(factor, centred, lower=True, check_finite=False)
        likelihoods.append(-len(ranks) / 2 * np.log(whitened @ whitened) - np.log(factor.diagonal()).sum())
    return float(max(likelihoods))
