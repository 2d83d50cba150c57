version: 1
models:
  ../door:
    source: model.joblib
# forest.yml:3: models.'../door': found '../door'; expected a C name: a letter, then at most 62 letters, digits and underscores
