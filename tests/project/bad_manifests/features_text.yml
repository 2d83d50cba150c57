version: 1
models:
  door:
    source: model.joblib
    features: ax, ay, az
# forest.yml:5: models.door.features: found 'ax, ay, az'; expected a list of feature names, such as [ax, ay, az]
