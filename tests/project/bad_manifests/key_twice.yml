version: 1
models:
  door:
    source: model.joblib
    layout: code
    layout: paper
# forest.yml:6: models.door.layout: given twice; the first is on line 5
