version: 1
models:
  door:
    source: model.joblib
    budget: {stack: -1}
# forest.yml:5: models.door.budget.stack: found -1; expected a size, such as 128
