version: 1
models:
  door:
    source: modle.joblib
# forest.yml:4: models.door.source: there is no file modle.joblib; did you mean model.joblib?
