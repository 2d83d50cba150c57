"""Saves tiny models, and their predictions, under whichever scikit-learn runs this script.

Run it in an environment with that version: `python make.py [FOLDER]` writes `VERSION.zip`.
Where the version refuses a row with NaN, it records the answer for a huge number in its place.
"""

import io
import json
import pickle
import sys
import zipfile
from pathlib import Path

import joblib
import numpy as np
import sklearn
import sklearn.experimental.enable_hist_gradient_boosting
from sklearn import compose, ensemble, feature_selection, impute, preprocessing, tree
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import make_pipeline

random = np.random.RandomState(0)
X = np.c_[random.normal(size=(120, 2)).round(2), random.randint(6, size=120)]
value = X[:, 0] - X[:, 1] + 2 * (X[:, 2] % 2)
three = np.array(["low", "mid", "high"], object)[np.digitize(value, [0, 2])]
rows = np.r_[X[:12], [[0, 0, -1], [0, 0, 1.5], [0, 0, 9]], X[12:21]]
rows[np.arange(15, 24), np.arange(9) % 3] = np.nan

single = {"max_depth": 3, "random_state": 0}
few = {"n_estimators": 2, **single}
rounds = {"max_iter": 2, "min_samples_leaf": 5, "max_bins": 16, **single}
models = {
    "tree": (tree.DecisionTreeClassifier(**single), three),
    "random-tree": (tree.DecisionTreeRegressor(splitter="random", **single), value),
    "best-extra-tree": (tree.ExtraTreeRegressor(splitter="best", **single), value),
    "best-extra-classes": (tree.ExtraTreeClassifier(splitter="best", **single), value > 1),
    "forest": (ensemble.RandomForestClassifier(**few), three),
    "median-forest": (
        ensemble.RandomForestRegressor(
            criterion="mae" if sklearn.__version__ < "1" else "absolute_error", **few
        ),
        value,
    ),
    "extra-trees": (ensemble.ExtraTreesRegressor(**few), np.c_[value, X[:, 0]]),
    "boosting": (ensemble.GradientBoostingClassifier(**few), three),
    "binary": (ensemble.GradientBoostingClassifier(**few), value > 0),
    "exponential": (ensemble.GradientBoostingClassifier(loss="exponential", **few), value > 0),
    "certain": (
        ensemble.GradientBoostingClassifier(init=DummyClassifier(strategy="most_frequent"), **few),
        three,
    ),
    "huber": (ensemble.GradientBoostingRegressor(loss="huber", **few), value),
    "histogram": (
        ensemble.HistGradientBoostingClassifier(categorical_features=[2], **rounds),
        three,
    ),
    "poisson": (ensemble.HistGradientBoostingRegressor(loss="poisson", **rounds), np.exp(value)),
    "isolation": (
        ensemble.IsolationForest(n_estimators=3, max_samples=8, max_features=2, random_state=0),
        None,
    ),
    "pipeline": (
        make_pipeline(
            preprocessing.StandardScaler(),
            preprocessing.MinMaxScaler(clip=True),
            tree.DecisionTreeRegressor(**single),
        ),
        value,
    ),
    "columns": (
        make_pipeline(
            compose.make_column_transformer(
                (preprocessing.OneHotEncoder(handle_unknown="ignore"), [2]),
                (impute.SimpleImputer(add_indicator=True), slice(0, 2)),
            ),
            feature_selection.SelectFromModel(tree.DecisionTreeRegressor(**single), threshold=1e-9),
            tree.DecisionTreeRegressor(**single),
        ),
        value,
    ),
    "float32": (
        make_pipeline(preprocessing.StandardScaler(), tree.DecisionTreeRegressor(random_state=0)),
        value,
    ),
    "adaboost": (ensemble.AdaBoostClassifier(n_estimators=3, random_state=0), three),
    "bagging": (
        ensemble.BaggingClassifier(
            tree.DecisionTreeClassifier(**single), 2, max_features=2, random_state=0
        ),
        three,
    ),
    "voting": (
        ensemble.VotingClassifier(
            [
                ("a", tree.DecisionTreeClassifier(**single)),
                ("b", ensemble.ExtraTreesClassifier(**few)),
            ],
            voting="soft",
        ),
        three,
    ),
}
if "algorithm" in ensemble.AdaBoostClassifier().get_params():
    settings = {"n_estimators": 3, "algorithm": "SAMME", "random_state": 0}
    models["adaboost-samme"] = (ensemble.AdaBoostClassifier(**settings), value > 1)
if "monotonic_cst" in tree.DecisionTreeRegressor().get_params():
    models["monotonic"] = (ensemble.RandomForestRegressor(monotonic_cst=[1, 0, 0], **few), value)
if "categorical_features" in tree.DecisionTreeRegressor().get_params():
    codes = {"categorical_features": [2], **few}
    models["category-bits"] = (ensemble.RandomForestRegressor(**codes), value)
    models["category-hashes"] = (ensemble.ExtraTreesClassifier(**codes | {"max_depth": 6}), three)

files, answers = {}, {}
for index, (name, (model, target)) in enumerate(models.items()):
    row_type = np.float32 if name == "float32" else np.float64
    model.fit(X.astype(row_type), target)
    given = rows.astype(row_type)
    try:
        model.predict(rows)
    except ValueError:
        given = np.nan_to_num(given, nan=1e30)
    content = io.BytesIO()
    (pickle if index % 2 else joblib).dump(model, content)
    file = f"{name}.pkl" if index % 2 else f"{name}.joblib"
    files[file] = content.getvalue()
    answers[file] = {
        method: getattr(model, method)(given).tolist()
        for method in ("predict", "predict_proba", "score_samples")
        if hasattr(model, method)
    }
files["answers.json"] = json.dumps({"numpy": np.__version__, "rows": rows.tolist(), "of": answers})

folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
with zipfile.ZipFile(folder / f"{sklearn.__version__}.zip", "w") as archive:
    for file, content in files.items():
        archive.writestr(zipfile.ZipInfo(file), content, zipfile.ZIP_DEFLATED, 9)
