"""Four models on the same folds, with a hold-out, ranked and reported."""

from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from orchestrator import Float, GridSearchCV, SearchCV, sweep


def scaled(model):
    """Equal steps are fitted once per fold, for all the models."""
    return make_pipeline(StandardScaler(), model)


models = {
    "svm": SearchCV(scaled(SVC()), {"svc__C": Float(1e-2, 1e2, log=True)}, n_trials=6),
    "linear": SearchCV(scaled(LogisticRegression()), n_trials=6),
    "neighbours": GridSearchCV(
        scaled(KNeighborsClassifier()), {"kneighborsclassifier__n_neighbors": [1, 5, 15]}
    ),
    "bayes": GaussianNB(),
}
X, y = load_wine(return_X_y=True)
result = sweep(
    models, X, y, cv=StratifiedKFold(3, shuffle=True), scoring="f1_macro", holdout=0.2, random_state=0
)
print(result)
print(result.report("sweep-report.html"))
