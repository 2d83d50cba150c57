version: 1
models:
  door:
    source: model.joblib
    budget: 32KiB
# forest.yml:5: models.door.budget: found '32KiB'; expected limits such as {flash: 32KiB, stack: 128}
