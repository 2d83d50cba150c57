version: 1
models:
  door:
    source: model.joblib
    layout: xyz
# forest.yml:5: models.door.layout: 'xyz' is not a layout; expected one of packed, code, paper
