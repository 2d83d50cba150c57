version: 1
models:
  door:
    source: model.joblib
  door:
    source: model.joblib
# forest.yml:5: models.door: given twice; the first is on line 3
