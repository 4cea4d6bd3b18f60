"""Small real tuning problems. The race's rule was developed on `TUNED`, and is checked on `FRESH`."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import datasets
from sklearn.base import clone, is_classifier
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, LeaveOneOut, StratifiedKFold, TimeSeriesSplit
from sklearn.preprocessing import scale
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBRegressor

from benchmarks.workloads import numeric, table
from orchestrator import Float, Int

RMSE, MAE, LOG_LOSS = "neg_root_mean_squared_error", "neg_mean_absolute_error", "neg_log_loss"


class Task(NamedTuple):
    model: Any
    space: dict
    scoring: str
    X: Any
    y: Any
    splits: list
    held_out: tuple | None = None

    def with_params(self, params):
        return clone(self.model).set_params(**params)

    def score(self, params, train, test):
        """Fit on one (X, y) pair and score on another."""
        return get_scorer(self.scoring)(self.with_params(params).fit(*train), *test)


def log(low, high):
    return Float(low, high, log=True)


def svc():
    return SVC(), {"C": log(1e-2, 1e3), "gamma": log(1e-4, 10)}


def svr():
    return SVR(), {"C": log(1e-2, 1e2), "gamma": log(1e-4, 10), "epsilon": log(1e-2, 1)}


def kernel_ridge():
    return KernelRidge(kernel="rbf"), {"alpha": log(1e-5, 1e2), "gamma": log(1e-4, 10)}


def lightgbm(kind, rounds=60):
    return kind(verbose=-1, n_jobs=1, random_state=0), {
        "n_estimators": Int(rounds // 10, rounds, log=True),
        "learning_rate": log(0.01, 1),
        "num_leaves": Int(4, 64, log=True),
        "min_child_samples": Int(2, 64, log=True),
        "colsample_bytree": Float(0.3, 1),
        "reg_lambda": log(1e-3, 1e2),
    }


def xgboost():
    return XGBRegressor(n_jobs=1, max_bin=32, random_state=0), {
        "n_estimators": Int(5, 50, log=True),
        "learning_rate": log(0.01, 1),
        "max_depth": Int(1, 6),
        "min_child_weight": log(0.5, 50),
        "subsample": Float(0.4, 1),
    }


def forest(kind):
    return kind(random_state=0), {
        "n_estimators": Int(3, 15),
        "max_features": Float(0.05, 1),
        "min_samples_leaf": Int(1, 40, log=True),
    }


def tree(kind):
    return kind(random_state=0), {
        "max_depth": Int(2, 20),
        "min_samples_leaf": Int(1, 200, log=True),
        "max_features": Float(0.2, 1),
        "ccp_alpha": log(1e-6, 1e-1),
    }


def bundled(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    return scale(X), y


def _labels(model, y):
    return np.unique(y, return_inverse=True)[1] if is_classifier(model) else scale(y.astype(float))


def shuffled(family, data, scoring, rows, folds=5):
    """`rows` random rows are searched on, and the rest are held out."""
    (model, space), order = family, np.random.default_rng(0).permutation(len(data[1]))
    X, y = data[0][order], _labels(model, data[1])[order]
    splits = (StratifiedKFold if is_classifier(model) else KFold)(folds).split(X[:rows], y[:rows])
    return Task(model, space, scoring, X[:rows], y[:rows], list(splits), (X[rows:], y[rows:]))


def sorted_singly(family, data, scoring, rows=50):
    """Leave-one-out on rows that are sorted by their target."""
    task = shuffled(family, data, scoring, rows)
    order = np.argsort(task.y, kind="stable")
    return task._replace(X=task.X[order], y=task.y[order], splits=list(LeaveOneOut().split(order)))


def ridership(family, days):
    """Chicago's train passengers by day, always scored on later days."""
    frame = table("modeldata", "Chicago").drop(columns="date").iloc[days]
    X, y = scale(frame.drop(columns="ridership").to_numpy(float)[:, :20]), scale(frame["ridership"])
    return Task(*family, MAE, X, y, list(TimeSeriesSplit(5).split(X)))


def modeldata(name, target):
    return numeric("modeldata", name, target)


def concrete():
    return modeldata("concrete", "compressive_strength")


TUNED = {
    "cancer, SVC, accuracy": lambda: shuffled(svc(), bundled("breast_cancer"), "accuracy", 400),
    "iris, SVC, 3 folds": lambda: shuffled(svc(), bundled("iris"), "accuracy", 150, folds=3),
    "juice, SVC, AUC": lambda: shuffled(svc(), numeric("ISLR", "OJ", "Purchase"), "roc_auc", 400),
    "diabetes, SVR, RMSE": lambda: shuffled(svr(), bundled("diabetes"), RMSE, 350),
    "concrete, LightGBM, RMSE": lambda: shuffled(lightgbm(LGBMRegressor), concrete(), RMSE, 600),
    "labour, LightGBM, log loss": lambda: shuffled(
        lightgbm(LGBMClassifier), numeric("AER", "SwissLabor", "participation"), LOG_LOSS, 700
    ),
    "college, forest, accuracy": lambda: shuffled(
        forest(RandomForestClassifier), numeric("ISLR", "College", "Private"), "accuracy", 400
    ),
    "seats, SVR, 10 folds": lambda: shuffled(svr(), numeric("ISLR", "Carseats", "Sales"), RMSE, 250, 10),
    "iris, SVC, leave-one-out": lambda: sorted_singly(svc(), bundled("iris"), "accuracy"),
    "trains, SVR, time series": lambda: ridership(svr(), slice(0, 400)),
}
#: The live comparison's tasks, at about 10 ms a fit.
SMALL = {
    "cells, SVC, accuracy": lambda: shuffled(svc(), modeldata("cells", "class"), "accuracy", 450),
    "credit, LightGBM, log loss": lambda: shuffled(
        lightgbm(LGBMClassifier), modeldata("credit_data", "Status"), LOG_LOSS, 800
    ),
    "cars, SVR, RMSE": lambda: shuffled(svr(), modeldata("car_prices", "Price"), RMSE, 400),
    "churn, tree, AUC": lambda: shuffled(
        tree(DecisionTreeClassifier), modeldata("mlc_churn", "churn"), "roc_auc", 1500
    ),
    "deliveries, XGBoost, RMSE": lambda: shuffled(
        xgboost(), modeldata("deliveries", "time_to_delivery"), RMSE, 600
    ),
    "houses, extra trees, MAE": lambda: shuffled(
        forest(ExtraTreesRegressor), numeric("AER", "HousePrices", "price"), MAE, 300
    ),
    "wages, kernel ridge, RMSE": lambda: shuffled(
        kernel_ridge(), numeric("AER", "CPS1988", "wage"), RMSE, 500
    ),
    "mortgages, SVC, AUC": lambda: shuffled(svc(), numeric("AER", "HMDA", "deny"), "roc_auc", 600),
}
#: At 0.1 s a fit or more, where starting Ray can pay.
DEAR = {
    "diamonds, LightGBM, RMSE": lambda: shuffled(
        lightgbm(LGBMRegressor, rounds=200), numeric("ggplot2", "diamonds", "price"), RMSE, 6000
    ),
}
FRESH = SMALL | {
    "concrete, tree, leave-one-out": lambda: sorted_singly(tree(DecisionTreeRegressor), concrete(), MAE),
    "wine, SVC, leave-one-out": lambda: sorted_singly(svc(), bundled("wine"), "accuracy"),
    "trains, LightGBM, time series": lambda: ridership(lightgbm(LGBMRegressor), slice(4000, 4600)),
    "digits, SVC, 10 folds": lambda: shuffled(svc(), bundled("digits"), "accuracy", 250, 10),
}


@cache
def load(name):
    return (TUNED | FRESH | DEAR)[name]()
