"""A table with every kind of column, and the start of sweep files for it."""

import numpy as np
import pandas as pd

DATA = "data: {path: t.csv, target: y, drop: [amount]}\n"
SVC = DATA + "models:\n  m:\n    estimator: sklearn.svm.SVC\n    "


def mixed(rows):
    draw = np.random.default_rng(0)
    x = draw.normal(size=rows)
    return pd.DataFrame(
        {
            "x": np.where(draw.random(rows) < 0.1, np.nan, x),
            "colour": draw.choice(["red", "blue", None], rows),
            "shop": [f"s{i}" for i in draw.integers(40, size=rows)],
            "w": draw.random(rows),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(draw.permutation(rows), "D"),
            "amount": 100 * x + draw.normal(size=rows),
            "y": np.where(x > 0.2, "yes", "no"),
        }
    )
