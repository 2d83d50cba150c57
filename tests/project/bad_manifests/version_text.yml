version: one
models:
  door:
    source: model.joblib
# forest.yml:1: version: found 'one'; expected 1
