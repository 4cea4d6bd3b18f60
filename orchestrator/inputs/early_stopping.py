"""A call's `early_stopping` setting, applied to its job."""

from typing import Any

from orchestrator.evaluation.boosters import LIGHTGBM_ROUNDS, PATIENCE, final_model
from orchestrator.evaluation.early_stopping import EarlyStopping, EarlyStoppingSplit, booster_family
from orchestrator.evaluation.job import Job
from orchestrator.inputs.setup import CVSetup
from orchestrator.protocols import Params
from orchestrator.scheduling.race import in_time_order
from searchers import Space


def early_stopping_for(setup: CVSetup, job: Job, space: Space) -> EarlyStoppingSplit | None:
    """How the job's boosters stop. It is refused if no candidate has a booster that can be reached."""
    given = setup.config.early_stopping
    if not given:
        return None
    path, final = final_model(job.estimator)
    choices = [
        value
        for branch in space.branches
        for name in branch
        if path.startswith(f"{name}__")
        for value in branch[name].values or ()
    ]
    if not any(booster_family(final_model(each)[1]) for each in [final, *choices]):
        raise ValueError(
            "early_stopping needs LightGBM, XGBoost or histogram gradient boosting, alone, as the last step "
            f"of a Pipeline or in a TransformedTargetRegressor; got {type(final).__name__}. Other wrappers "
            "choose the booster's rows or targets themselves, so search the number of rounds instead."
        )
    settings = given if isinstance(given, EarlyStopping) else EarlyStopping()
    return EarlyStoppingSplit(
        settings,
        setup.seed or 0,
        setup.groups,
        in_time_order(job.splits),
        setup.classifier,
        setup.metric,
        setup.config.direction,
    )


def without_rounds(params: Params, space: Space) -> dict[str, Any]:
    """An early-stopped search's `best_params_`, less what the stopping added, for use as a `start`."""
    added = ("n_estimators", *LIGHTGBM_ROUNDS, *PATIENCE)
    return {
        name: value
        for name, value in params.items()
        if name in space.names or name.rpartition("__")[2] not in added
    }
