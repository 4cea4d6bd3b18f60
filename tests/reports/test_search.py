import pytest
from sklearn.datasets import load_iris
from sklearn.naive_bayes import GaussianNB

from orchestrator import GridSearchCV

X, y = load_iris(return_X_y=True)


def fitted(grid):
    return GridSearchCV(GaussianNB(), grid, cv=2, n_jobs=1).fit(X, y)


@pytest.mark.parametrize(("grid", "has_curves"), [({"var_smoothing": (1, 10)}, True), ({}, False)])
def test_a_drop_in_has_a_report_on_its_data(grid, has_curves, tmp_path):
    page = fitted(grid).report(tmp_path / "r.html", X, y, backend="inline").read_text()
    assert ("Validation curves" in page) == has_curves


def test_a_url_is_refused_as_a_reports_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="not a URL"):
        fitted({}).report("s3://bucket/r.html")
    assert not list(tmp_path.iterdir())
