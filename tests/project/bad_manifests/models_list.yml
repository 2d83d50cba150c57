version: 1
models:
  - source: model.joblib
# forest.yml:2: models: found a list; expected at least one model's name, with its source indented under it
