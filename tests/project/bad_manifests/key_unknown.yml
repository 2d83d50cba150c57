version: 1
models:
  door:
    source: model.joblib
    zzz: 1
# forest.yml:5: models.door.zzz: unknown key; expected one of source, features, input, scale, window, layout, placement, data, data_units, target, expected, min_score, updatable, calls and 12 more
