"""The checks that the plots of plain data share."""

from typing import Any

import numpy as np
import pandas as pd


def columns(**named: Any) -> list[np.ndarray]:
    """The arguments as one-dimensional arrays, which must be equally long and not empty."""
    arrays = {name: np.asarray(values) for name, values in named.items()}
    for name, array in arrays.items():
        if not array.size or array.shape not in [(array.size,), (array.size, 1)]:
            raise ValueError(f"{name} must be one column of values, but its shape is {array.shape}.")
    if len({len(array) for array in arrays.values()}) > 1:
        lengths = " and ".join(f"{name} has {len(array):,}" for name, array in arrays.items())
        raise ValueError(f"The columns must be equally long, but {lengths} rows.")
    return [array.ravel() for array in arrays.values()]


def frame(X: Any) -> pd.DataFrame:
    """A dense table as pandas; an array's columns are named x0, x1, ... as in scikit-learn."""
    if isinstance(X, pd.DataFrame):
        return X
    if hasattr(X, "to_pandas"):
        return X.to_pandas()
    array = np.asarray(X)
    if array.ndim != 2:
        raise ValueError(f"X must be a dense table of rows and columns, but its shape is {array.shape}.")
    return pd.DataFrame(array, copy=False).rename(columns="x{}".format).infer_objects()
