version: 1
models:
  door:
    source: model.joblib
    budget: {flash: 32 kilobits}
# forest.yml:5: models.door.budget.flash: '32 kilobits' is not a size; write a number of bytes, or one such as 32KiB or 1.5MiB
