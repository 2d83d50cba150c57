version: 1
models:
  door:
    source: model.joblib
    input: flaot32
# forest.yml:5: models.door.input: 'flaot32' is not a type; did you mean float32?
