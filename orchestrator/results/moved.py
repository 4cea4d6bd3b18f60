"""Our classes that stored runs know by another name.

A stored model's pickle names the classes in it, and a stored search's fingerprints hash those names. So
whoever moves or renames a class that a fitted model or a search's settings can hold adds a row here.
"""

Name = tuple[str, str]

#: From the module and class that format 1 stored, to where the class is now.
PRESENT_NAMES: dict[Name, Name] = {
    ("orchestrator.advice.choosing", "OneStandardError"): (
        "orchestrator.results.selection",
        "OneStandardError",
    ),
    ("orchestrator.advice.scoring", "Recommendation"): ("orchestrator.defaults.metrics", "Recommendation"),
    ("orchestrator.cli.building.xgboost_labels", "XGBClassifier"): (
        "orchestrator.defaults.xgboost_labels",
        "XGBClassifier",
    ),
    ("orchestrator.cli.building.xgboost_labels", "XGBRFClassifier"): (
        "orchestrator.defaults.xgboost_labels",
        "XGBRFClassifier",
    ),
    ("orchestrator.results.records", "About"): ("orchestrator.results.records", "About"),
    ("orchestrator.results.records", "Verdict"): ("orchestrator.results.records", "Verdict"),
}
STORED_NAMES = {present: stored for stored, present in PRESENT_NAMES.items()}
