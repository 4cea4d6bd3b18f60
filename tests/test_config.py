from dataclasses import FrozenInstanceError
from inspect import signature

import pytest
from sklearn.linear_model import Ridge

from orchestrator import GridSearchCV, SearchCV
from orchestrator.config import ARGUMENTS, SearchConfig


def test_the_config_has_the_arguments_of_a_search_with_their_defaults():
    arguments = signature(SearchCV).parameters
    fields = signature(SearchConfig).parameters
    assert {name: repr(fields[name].default) for name in ARGUMENTS} == {
        name: repr(argument.default) for name, argument in arguments.items()
    }


def test_a_config_cannot_be_changed():
    with pytest.raises(FrozenInstanceError):
        SearchCV(Ridge()).to_config().cv = 3


def test_a_drop_in_keeps_scikit_learns_rules():
    config = GridSearchCV(Ridge(), {"alpha": [1, 2]}).to_config()
    assert (config.sklearn_compatible, config.aggregate) == (True, "mean")
