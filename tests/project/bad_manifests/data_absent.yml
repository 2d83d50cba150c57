version: 1
models:
  door:
    source: model.joblib
    data: rows/typical.csv
# forest.yml:5: models.door.data: there is no file rows/typical.csv; paths are relative to the manifest
