version: 1
models:
  door:
    source: model.joblib
    features: [ax, ay, az, temperature]
# forest.yml:5: models.door.features[3]: 'temperature' is not a feature of model.joblib; expected one of ax, ay, az
