from orchestrator import SearchCV
from tests.estimators import X_TINY, Y_TINY, Bowl, notes


def test_a_cheap_fold_is_the_one_that_a_resume_redoes(tmp_path, simulated_clock):
    log, space = tmp_path / "log", [{"a": [0.3], "pause": [5]}, {"a": [1], "pause": [2]}]
    search = SearchCV(Bowl(log=log), space, cv=2, backend="inline", storage=tmp_path / "run")
    search.fit(X_TINY, Y_TINY)
    log.unlink()
    search.fit(X_TINY, Y_TINY)
    assert [line.split()[0] for line in notes(log)] == ["1"]
