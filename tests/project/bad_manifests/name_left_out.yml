version: 1
models:
  source: model.joblib
# forest.yml:3: models.source: found 'model.joblib'; expected a model's keys, such as {source: model.joblib}
