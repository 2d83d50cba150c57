version: 1
models:
  door:
    source: model.joblib
    tolerance: .nan
# forest.yml:5: models.door.tolerance: found '.nan'; expected a number that is 0 or more, such as 0.01
