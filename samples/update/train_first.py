"""Train the firmware's first model. It is far too small, so that the update shows."""

from pathlib import Path

import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import flashforest

HERE = Path(__file__).parent

rows = pd.read_csv(HERE.parent / "models" / "typical.csv")
model = RandomForestClassifier(n_estimators=2, max_leaf_nodes=3, random_state=0)
model.fit(rows.drop(columns=["rotation", "exercise"]), rows.exercise)
flashforest.load(model).save(HERE / "first.forest")
