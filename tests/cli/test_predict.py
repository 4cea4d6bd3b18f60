import io

import pandas as pd
import pytest

from orchestrator import load
from tests.cli.wine import SWEEP, call, run


@pytest.fixture
def new_rows(finished):
    """Write new.csv, which has its columns reversed and one row without features."""
    table = pd.read_csv("wine.csv").sample(20, random_state=0)
    table.loc[table.index[3], table.columns[1:5]] = None
    table.iloc[:, ::-1].to_csv("new.csv", index=False)
    return table


def predicted(arguments):
    return pd.read_csv(io.StringIO(call(f"predict out {arguments}").stdout))


def test_every_row_is_kept_with_its_id(new_rows):
    assert predicted("new.csv")["id"].tolist() == new_rows["id"].tolist()


def test_columns_are_matched_by_name(new_rows):
    found = predicted("new.csv")["prediction"].tolist()
    assert found == load("out").best_estimator_.predict(new_rows.iloc[:, 1:5]).tolist()
    assert "süß" in found


@pytest.mark.usefixtures("new_rows")
def test_the_predicted_class_has_the_highest_probability():
    call("predict out new.csv --model =own --probabilities --out p.parquet")
    found = pd.read_parquet("p.parquet")
    assert (found.filter(like="probability_").idxmax(axis=1) == "probability_" + found["prediction"]).all()


@pytest.mark.usefixtures("finished")
@pytest.mark.parametrize(
    ("option", "message"),
    [("--probabilities", "gives no probabilities"), ("--model svn", "Did you mean 'svm'")],
)
def test_an_option_that_cannot_be_met_is_refused(option, message):
    assert message in call(f"predict out wine.csv {option}", 2).stderr


def test_a_missing_column_is_named(new_rows):
    new_rows.drop(columns="ash").to_csv("new.csv", index=False)
    assert "needs the column 'ash'" in call("predict out new.csv", 2).stderr


@pytest.mark.usefixtures("folder")
def test_predict_needs_to_be_told_the_data_set_among_several():
    two = "[{path: wine.csv, target: kind}, {path: wine.csv, target: ash, name: ash}]"
    ridge = "  ridge: {estimator: sklearn.linear_model.Ridge, preprocess: true, space: {}}\n"
    run(SWEEP.replace("{path: wine.csv, target: kind}", two) + ridge)
    assert "--dataset: 'wine', 'ash'" in call("predict out wine.csv", 2).stderr
    found = predicted("wine.csv --dataset ash")
    assert found["prediction"].corr(found["ash"]) > 0.5
