version: 1
models:
  door: model.joblib
# forest.yml:3: models.door: found 'model.joblib'; expected a model's keys, such as {source: model.joblib}
