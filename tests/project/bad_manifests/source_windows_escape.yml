version: 1
models:
  door:
    source: "models\trained.joblib"
# forest.yml:4: models.door.source: found 'models\trained.joblib'; expected the path of a model file, with / between folders
