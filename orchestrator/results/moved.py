"""Our classes and functions that stored runs know by another name.

A stored model's pickle names the classes in it, and a stored search's fingerprints hash those names. So
whoever moves or renames a class that a fitted model or a search's settings can hold adds a row here.
"""

#: From the name that format 1 stored to the present one.
_MOVES = {
    "advice.choosing:OneStandardError": "results.selection:OneStandardError",
    "advice.scoring:Recommendation": "defaults.metrics:Recommendation",
    "advice.scoring:_likelihood_ratio": "defaults.metrics:_likelihood_ratio",
    "cli.building.xgboost_labels:XGBClassifier": "defaults.xgboost_labels:XGBClassifier",
    "cli.building.xgboost_labels:XGBRFClassifier": "defaults.xgboost_labels:XGBRFClassifier",
    "execution.options:Ray": "executors.options:Ray",
    "results.records:About": "results.records:SearchMetadata",
    "results.records:Verdict": "results.records:TrialOutcome",
}


def _module_and_class(path: str) -> tuple[str, str]:
    module, name = path.split(":")
    return f"orchestrator.{module}", name


PRESENT_NAMES = {_module_and_class(stored): _module_and_class(present) for stored, present in _MOVES.items()}
STORED_NAMES = {present: stored for stored, present in PRESENT_NAMES.items()}
