version: 1
models:
  door:
    source: model.joblib
    zzz: 1
# forest.yml:5: models.door.zzz: unknown key; expected one of source, features, input, layout, placement, data, tolerance, budget
