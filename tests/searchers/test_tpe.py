import logging.handlers

import optuna
import pytest

from searchers import TPE, Float, Problem, Space
from tests.searchers.helpers import PLANE, bowl, run


@pytest.mark.parametrize("crowd", ["absent", "pending", "failed"])
def test_optuna_avoids_a_crowd_of_unscored_points(crowd):
    inside = 0
    for seed in range(10):
        study = TPE().start(Problem(Space({"x": Float(0, 1)}), seed))
        for number in range(20):
            study.replay({"x": number / 19})
            study.tell(number, float(number in (4, 15)))
        for number in range(20, 20 if crowd == "absent" else 50):
            study.replay({"x": 0.11 + 0.006 * (number - 20)})
            if crowd == "failed":
                study.tell(number, None)
        inside += 0.11 < study.ask()["x"] < 0.29
    assert bool(inside) == (crowd == "absent")


def test_optuna_logs_nothing():
    logger = logging.getLogger("optuna")
    listener = logging.handlers.BufferingHandler(100)
    logger.addHandler(listener)
    try:
        run(TPE().start(Problem(PLANE, 0)), bowl, 12)
    finally:
        logger.removeHandler(listener)
    assert not listener.buffer


def test_optunas_logging_settings_are_unchanged():
    logger = logging.getLogger("optuna")
    before = (optuna.logging.get_verbosity(), list(logger.handlers), logger.propagate)
    run(TPE().start(Problem(PLANE, 0)), bowl, 12)
    assert (optuna.logging.get_verbosity(), logger.handlers, logger.propagate) == before
