version: 1
models:
  door:
    source: model.joblib
    features:
      - ax
      - ayy
      - az
# forest.yml:7: models.door.features[1]: 'ayy' is not a feature of model.joblib; did you mean ay?
