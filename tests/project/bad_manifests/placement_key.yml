version: 1
models:
  door:
    source: model.joblib
    placement: {sectoin: .a}
# forest.yml:5: models.door.placement.sectoin: unknown key; did you mean section?
