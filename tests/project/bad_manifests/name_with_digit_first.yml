version: 1
models:
  3d:
    source: model.joblib
# forest.yml:3: models.3d: found '3d'; expected a C name: a letter, then at most 62 letters, digits and underscores
