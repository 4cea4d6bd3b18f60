"""The names are spelt out here, so that a row that is dropped from the table of moves fails a test."""

import pickle

import pytest

from orchestrator import OneStandardError, Ray
from orchestrator.defaults.metrics import Recommendation, with_positive
from orchestrator.evaluation.sklearn_private import metric_function
from orchestrator.results.fingerprint import fingerprint
from orchestrator.results.records import SearchMetadata, TrialOutcome


@pytest.mark.parametrize(
    ("module", "name", "present"),
    [
        ("advice.choosing", "OneStandardError", OneStandardError),
        ("advice.scoring", "Recommendation", Recommendation),
        ("execution.options", "Ray", Ray),
        ("results.records", "About", SearchMetadata),
        ("results.records", "Verdict", TrialOutcome),
    ],
)
def test_a_name_of_format_1_unpickles_as_the_present_class(module, name, present):
    pickled_class = f"corchestrator.{module}\n{name}\n.".encode()  # In protocol 0.
    assert pickle.loads(pickled_class) is present


def test_a_moved_class_keeps_its_fingerprint():
    assert fingerprint(Recommendation("F1", "f1", "why")) == "8ea5fe51e5ea6c62d18f5b912e5a7a72"


def test_a_moved_function_keeps_its_fingerprint():
    assert (
        fingerprint(metric_function(with_positive("positive_likelihood_ratio", "yes")))
        == "439fc855697e17314187e72303df4e77"
    )
