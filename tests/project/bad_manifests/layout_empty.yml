version: 1
models:
  door:
    source: model.joblib
    layout:
# forest.yml:5: models.door.layout: found nothing; expected one of packed, code, paper
