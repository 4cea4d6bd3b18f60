# In this folder:
#   python write_table.py
#   orchestrator run sweep.yaml --out results
#   orchestrator predict results breast_cancer.csv
data: {path: breast_cancer.csv, target: diagnosis, positive: malignant}
scoring: [average_precision, recall]   # the first ranks
holdout: 0.2
models:
  svm:
    estimator: sklearn.svm.SVC
    preprocess: true
    n_trials: 30
    space:
      C: {low: 1e-2, high: 1e3, log: true}
      kernel: [rbf, poly]
      degree: {low: 2, high: 4, when: {kernel: poly}}
  reduced:
    pipeline:
      - sklearn.preprocessing.StandardScaler
      - sklearn.decomposition.PCA
      - {name: linear, estimator: sklearn.linear_model.LogisticRegression, params: {max_iter: 1000}}
    space: {pca__n_components: [2, 5, 10, 20], linear__C: [0.1, 1, 10]}
  forest: {estimator: sklearn.ensemble.RandomForestClassifier, n_trials: 10}   # the built-in space
  bayes: sklearn.naive_bayes.GaussianNB
