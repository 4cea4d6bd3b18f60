import numpy as np
import pytest
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline

from orchestrator import SearchCV, sweep

X, y = np.random.default_rng(0).normal(size=(30, 2)), np.arange(30) % 2
LINEAR = LogisticRegression()
VOTES = VotingClassifier([("linear", LINEAR)])


@pytest.mark.parametrize(
    ("search", "target", "message"),
    [
        (SearchCV(LINEAR), np.arange(30) % 3, "two classes, and y is multiclass"),
        (SearchCV(LINEAR), np.c_[y, y], "two classes, and y is multilabel"),
        (SearchCV(Ridge()), y, "a classifier; got Ridge"),
        (SearchCV(LINEAR, refit=False), y, "needs refit"),
        (SearchCV(VOTES, {"linear__C": [1]}), y, "which VotingClassifier lacks"),
        (SearchCV(Pipeline([("m", LINEAR)]), {"m": [LINEAR, VOTES]}), y, "which VotingClassifier lacks"),
    ],
)
def test_what_can_have_no_cut_off_is_refused_before_anything_is_stored(search, target, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        search.set_params(tune_threshold=True, storage=tmp_path / "out").fit(X, target)
    assert not (tmp_path / "out").exists()


def test_a_sweep_names_the_model_without_scores():
    with pytest.raises(ValueError, match="Model 'votes': tune_threshold needs predict_proba"):
        sweep({"linear": LINEAR, "votes": VOTES}, X, y, tune_threshold=True)
