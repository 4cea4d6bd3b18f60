"""A sweep from nothing but a table, as `orchestrator run table.csv --target y` makes it, on Ray."""

import shutil
import tempfile
from pathlib import Path

from sklearn.datasets import load_breast_cancer

from orchestrator.cli import main

out = Path("demo-output")
# The same command on the same folder would resume, and find nothing left to show.
if (out / "manifest.json").exists():
    shutil.rmtree(out)

cancer = load_breast_cancer(as_frame=True)
with tempfile.TemporaryDirectory() as scratch:
    table = Path(scratch, "breast_cancer.csv")
    cancer.data.assign(diagnosis=cancer.target_names[cancer.target]).to_csv(table, index=False)
    arguments = ["run", str(table), "--target", "diagnosis", "--holdout", "0.2", "--ray", "--out", str(out)]
    print("$ orchestrator", *arguments, flush=True)
    main(arguments, prog_name="orchestrator")
