"""The four searchers on one space, with the winners checked on held-out rows."""

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from orchestrator import Float, SearchCV

X, X_test, y, y_test = train_test_split(*load_breast_cancer(return_X_y=True), random_state=0)
model = make_pipeline(MinMaxScaler(), SVC())
space = {"svc__C": Float(0.01, 1000, log=True), "svc__gamma": Float(0.001, 100, log=True)}

for searcher in ("grid", "random", "gp", "tpe"):
    search = SearchCV(model, space, searcher=searcher, n_trials=25, cv=3, random_state=0).fit(X, y)
    held_out = search.score(X_test, y_test)
    print(f"{searcher:6}  cross-validated {search.best_score_:.3f}  held out {held_out:.3f}")
