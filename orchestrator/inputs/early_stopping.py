"""A call's `early_stopping` setting, applied to its job."""

from typing import Any

from orchestrator.evaluation.boosters import LIGHTGBM_ROUNDS, PATIENCE, final_model
from orchestrator.evaluation.early_stopping import EarlyStopping, EarlyStoppingSplit, booster_family
from orchestrator.evaluation.job import Job
from orchestrator.inputs.setup import CVSetup
from orchestrator.protocols import Estimator, Params
from orchestrator.scheduling.race import in_time_order
from searchers import Space


def early_stopping_for(setup: CVSetup, job: Job, space: Space) -> EarlyStoppingSplit | None:
    """How the job's boosters stop. It is refused if no candidate has a booster that can be reached."""
    given = setup.config.early_stopping
    if not given:
        return None
    # A plan beside the search, such as the untuned model's, need not have a booster of its own.
    searched = setup.config.space if setup.config.candidates is None else None
    if not (
        _has_booster(job.estimator, space) or (searched and _has_booster(job.estimator, Space(searched)))
    ):
        final = final_model(job.estimator)[1]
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


def _has_booster(estimator: Estimator, space: Space) -> bool:
    """Whether some candidate ends in a booster. The space may replace the steps that lead to the end."""
    path, models = final_model(estimator)[0], []
    for branch in space.branches:
        steps = [name for name in branch if path.startswith(f"{name}__")]
        models += [value for name in steps for value in branch[name].values or ()] or [estimator]
    return any(booster_family(final_model(model)[1]) for model in models)


def without_rounds(params: Params, space: Space) -> dict[str, Any]:
    """An early-stopped search's `best_params_`, less what the stopping added, for use as a `start`."""
    added = ("n_estimators", *LIGHTGBM_ROUNDS, *PATIENCE)
    return {
        name: value
        for name, value in params.items()
        if name in space.names or name.rpartition("__")[2] not in added
    }
