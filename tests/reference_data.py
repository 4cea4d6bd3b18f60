"""The two public tables that stay outside the repository."""

import os
from pathlib import Path

import pandas as pd
import pytest


def read(name, **options):
    folder = os.environ.get("REFERENCE_DATA")
    if not folder or not (Path(folder) / name).exists():
        pytest.skip(f"set REFERENCE_DATA to a folder that holds {name}")
    return pd.read_csv(Path(folder) / name, **options)
