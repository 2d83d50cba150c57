version: 1
models:
  door:
    source: model.joblib
    budget: *small
# forest.yml:5: not valid YAML
