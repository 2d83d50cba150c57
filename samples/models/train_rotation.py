"""Train a regressor that estimates the wrist's mean rate of rotation with the gyroscope off."""

import joblib
from sklearn.ensemble import RandomForestRegressor
from watch import FEATURES, HERE, windows

train, test = windows()
model = RandomForestRegressor(n_estimators=20, max_leaf_nodes=32, max_features=0.5, random_state=0)
model.fit(train[FEATURES], train.rotation)
print(f"R2 on other people: {model.score(test[FEATURES], test.rotation):.2f}")
joblib.dump(model, HERE / "rotation.joblib", compress=9)
