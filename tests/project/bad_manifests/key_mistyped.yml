version: 1
models:
  door:
    sorce: model.joblib
# forest.yml:4: models.door.sorce: unknown key; did you mean source?
