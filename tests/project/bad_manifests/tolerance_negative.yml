version: 1
models:
  door:
    source: model.joblib
    tolerance: -0.1
# forest.yml:5: models.door.tolerance: found -0.1; expected a number that is 0 or more, such as 0.01
