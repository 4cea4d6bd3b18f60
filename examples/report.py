"""Diagnose a model, fix and tune it, and write report.html."""

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from orchestrator import Float, SearchCV, findings

X, X_test, y, y_test = train_test_split(*load_breast_cancer(return_X_y=True, as_frame=True), random_state=0)
for finding in findings(SVC(gamma="auto"), X, y):
    print(finding)

space = {"svc__C": Float(0.1, 1e4, log=True), "svc__gamma": Float(1e-3, 10, log=True)}
search = SearchCV(make_pipeline(MinMaxScaler(), SVC(gamma="auto")), space, n_trials=30, random_state=0)
print(search.fit(X, y).report("report.html", X=X, y=y, test=(X_test, y_test)))
