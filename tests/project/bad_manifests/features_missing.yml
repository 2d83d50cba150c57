version: 1
models:
  door:
    source: model.joblib
    features: [az, ax]
# forest.yml:5: models.door.features: must list every feature of model.joblib; it lacks ay
