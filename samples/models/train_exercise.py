"""Train a classifier that tells seven shoulder exercises apart from a watch's accelerometer."""

import joblib
from sklearn.ensemble import RandomForestClassifier
from watch import FEATURES, HERE, windows

train, test = windows()
model = RandomForestClassifier(n_estimators=20, max_leaf_nodes=32, random_state=0)
model.fit(train[FEATURES], train.exercise)
print(f"Accuracy on other people: {model.score(test[FEATURES], test.exercise):.2f}")
joblib.dump(model, HERE / "exercise.joblib", compress=9)
