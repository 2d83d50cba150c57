version: 1
models:
  door:
    source: model.joblib
    features: [ax, ay, ax]
# forest.yml:5: models.door.features[2]: 'ax' is listed twice
