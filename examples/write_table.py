"""Write breast_cancer.csv, the table of sweep.yaml, into the current folder."""

from sklearn.datasets import load_breast_cancer

cancer = load_breast_cancer(as_frame=True)
table = cancer.data.assign(diagnosis=cancer.target_names[cancer.target])
table.to_csv("breast_cancer.csv", index=False)
print(f"Wrote {len(table)} rows to breast_cancer.csv.")
