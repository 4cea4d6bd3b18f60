import subprocess
import sys

import pytest
from ray import tune

from searchers import Float, Grid, TuneSearcher

SCRIPT = """
import sys
from fractions import Fraction
from ray import tune
from orchestrator import Ray
from orchestrator.executors.tune.connection import connected
from searchers import TuneSearcher

class Bowl(tune.Trainable):
    def step(self):
        return {"loss": (self.config["net"]["x"] - self.config["goal"]) ** 2, "done": True}

    def reset_config(self, config):
        return True

def fit(search_alg, param_space, num_samples):
    return tune.Tuner(
        Bowl,
        param_space=param_space,
        tune_config=tune.TuneConfig(
            search_alg=search_alg, metric="loss", mode="min", num_samples=num_samples,
            max_concurrent_trials=1, reuse_actors=True,
        ),
        run_config=tune.RunConfig(
            storage_path=sys.argv[1], verbose=0,
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
        ),
    ).fit()

(guarded := connected(Ray())).__enter__()
found = fit(TuneSearcher("gp", seed=0), {"net": {"x": tune.uniform(0, 10)}, "goal": 3}, 16)
assert len(found) == 16 and not found.errors
assert found.get_best_result().metrics["loss"] < 0.01

grid = {"net": {"x": tune.grid_search([1, 2, 4])}, "goal": tune.choice([Fraction(1, 3)])}
found = fit(TuneSearcher("grid"), grid, -1)
assert not found.errors
assert sorted(result.config["net"]["x"] for result in found) == [1, 2, 4]
"""


@pytest.mark.ray
def test_a_plain_tune_script_runs(tmp_path):
    done = subprocess.run([sys.executable, "-c", SCRIPT, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_restored_adapter_carries_on_where_the_saved_one_stopped(tmp_path):
    saved, restored = (TuneSearcher("tpe", {"x": Float(0, 1)}, metric="a/b", mode="max") for _ in range(2))
    for trial in "abcdefgh":
        x = saved.suggest(trial)["x"]
        saved.on_trial_complete(trial, {"a": {"b": x}}, error=trial == "c")
    saved.suggest("pending")
    saved.save(tmp_path / "state")
    restored.restore(tmp_path / "state")
    for adapter in (saved, restored):
        adapter.on_trial_complete("pending", {"a": {"b": 2}})
    assert restored.suggest("next") == saved.suggest("next")


def test_mistakes_are_refused_before_any_trial():
    with pytest.raises(ValueError, match="10,000,000 points"):
        TuneSearcher(Grid(), {name: range(10) for name in "abcdefg"})
    with pytest.raises(ValueError, match="needs metric= and mode="):
        TuneSearcher("gp", {"x": [1]}).set_search_properties(None, None, {})
    with pytest.raises(ValueError, match="Give one"):
        TuneSearcher("gp", {"x": [1]}).set_search_properties("m", "max", {"y": tune.uniform(0, 1)})
    with pytest.raises(ValueError, match="has no space"):
        TuneSearcher("gp").set_search_properties("m", "max", {"y": 1})
