import numpy as np
import pytest

from orchestrator.plots import (
    gp,
)
from orchestrator.plots.trials import TrialArrays
from tests.plots.cases import (
    awkward,
    bowl,
)


@pytest.mark.parametrize(("direction", "pick"), [("maximize", np.argmax), ("minimize", np.argmin)])
def test_the_gp_finds_the_bowl_in_the_scores_own_units(direction, pick):
    result = bowl(25, ["C"], direction=direction)
    trials = TrialArrays(result)
    surface = gp.surface_of(trials, trials.varied, np.flatnonzero(trials.status == "complete"))
    assert surface.mesh[0][[0, -1]] == pytest.approx([1e-3, 100])
    assert np.log10(surface.mesh[0][pick(surface.mean)]) == pytest.approx(-0.5, abs=0.3)
    assert surface.mean[pick(surface.mean)] == pytest.approx(result.best_score, abs=0.05)


def test_a_categorical_parameter_is_refused():
    with pytest.raises(ValueError, match="'scale' is not one"):
        awkward().plot.gp("scale")
