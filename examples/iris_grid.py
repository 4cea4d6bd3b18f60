"""A grid search, with scikit-learn's `GridSearchCV` swapped for ours."""

from sklearn.datasets import load_iris
from sklearn.model_selection import KFold
from sklearn.svm import SVC

from orchestrator import GridSearchCV

X, y = load_iris(return_X_y=True)
values = [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100]
cv = KFold(3, shuffle=True, random_state=42)

search = GridSearchCV(SVC(), {"gamma": values, "C": values[2:]}, cv=cv, scoring="f1_micro")
print(search.fit(X[:, [3, 2]], y).result_)
