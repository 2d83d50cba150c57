version: 1
model:
  door:
    source: model.joblib
# forest.yml:2: model: unknown key; did you mean models?
