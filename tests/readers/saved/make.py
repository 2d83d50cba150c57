"""Saves tiny models, and their predictions, under an old version of a boosting library.

Run it in an environment with that version: `python make.py LIBRARY` writes `LIBRARY-VERSION.zip`.
"""

import importlib
import json
import pickle
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np

name = sys.argv[1]
library = importlib.import_module(name)
random = np.random.RandomState(0)
X = random.normal(size=(160, 3)).round(2)
value = X[:, 0] - X[:, 1] + random.normal(size=160)
X[::9, 1] = np.nan
two, three = np.where(value > 0, 7, 3), np.digitize(value, [-1, 1])
stopping = {"eval_set": [(X[100:], three[100:])], "early_stopping_rounds": 1, "verbose": False}

if name == "xgboost":
    few = {"n_estimators": 3, "max_depth": 2, "n_jobs": 1}
    long = {**few, "n_estimators": 30, "learning_rate": 1, "num_parallel_tree": 2}
    models = {
        "two": (library.XGBClassifier(**few), two, {}),
        "stopped": (library.XGBClassifier(**long), three, stopping),
        "forest": (library.XGBRFRegressor(**few), value, {}),
        "forest-classes": (library.XGBRFClassifier(**few), three, {}),
        "poisson": (library.XGBRegressor(objective="count:poisson", **few), three, {}),
        "dart": (library.XGBRegressor(booster="dart", **few), value, {}),
    }
elif name == "lightgbm":
    few = {"n_estimators": 3, "num_leaves": 4, "min_child_samples": 5}
    bagged = {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1, **few}
    models = {
        "three": (library.LGBMClassifier(**few), three, {}),
        "forest": (library.LGBMRegressor(**bagged), value, {}),
        "poisson": (library.LGBMRegressor(objective="poisson", **few), three, {}),
    }
    if library.__version__ >= "2.3":
        models["forest-classes"] = (library.LGBMClassifier(**bagged), 1 * (value > 0), {})
else:
    few = {"iterations": 2, "depth": 2, "verbose": 0, "allow_writing_files": False}
    models = {
        "two": (library.CatBoostClassifier(**few), two, {}),
        "three": (library.CatBoostClassifier(**few), three, {}),
        "value": (library.CatBoostRegressor(**few), value, {}),
    }

files, answers, rows = {}, {}, X[:30]
for title, (model, target, settings) in models.items():
    model.fit(X[:100], target[:100], **settings)
    own = Path(tempfile.mkdtemp(), title + (".txt" if name == "lightgbm" else ".json"))
    options = {"format": "json"} if name == "catboost" else {}
    getattr(model, "booster_", model).save_model(str(own), **options)
    made = {own.name: own.read_bytes()}
    if name == "lightgbm" or (name == "xgboost" and library.__version__ >= "1.3"):
        made[f"{title}.pkl"] = pickle.dumps(model)
    files.update(made)
    methods = [method for method in ("predict", "predict_proba") if hasattr(model, method)]
    for file in made:
        answers[file] = {method: getattr(model, method)(rows).tolist() for method in methods}
files["answers.json"] = json.dumps({"rows": rows.tolist(), "of": answers})

with zipfile.ZipFile(Path(__file__).with_name(f"{name}-{library.__version__}.zip"), "w") as archive:
    for file, content in files.items():
        archive.writestr(zipfile.ZipInfo(file), content, zipfile.ZIP_DEFLATED, 9)
