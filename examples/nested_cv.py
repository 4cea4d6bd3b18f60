"""An honest score for a tuned PLS regression, and how steady its coefficients are."""

from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import load_diabetes
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from orchestrator import SearchCV, nested_cv

X, y = load_diabetes(return_X_y=True, as_frame=True)
search = SearchCV(
    make_pipeline(StandardScaler(), PLSRegression()),
    {"plsregression__n_components": range(1, 11)},
    scoring="neg_mean_absolute_error",
    cv=KFold(5, shuffle=True, random_state=0),
)
nested = nested_cv(search, X, y, cv=KFold(5, shuffle=True, random_state=1))

print(nested)
print("Chosen in each outer fold:", nested.best_params)
print(nested.importances.to_pandas().round(2))
print(f"Agreement with the model of all rows: {nested.agreement:.2f}")
