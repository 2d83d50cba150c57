version: 1
models:
  front-door:
    source: model.joblib
# forest.yml:3: models.front-door: found 'front-door'; expected a C name: a letter, then at most 62 letters, digits and underscores
