version: 1
models:
  door:
    source: model.joblib
    budget: {ram: 128}
# forest.yml:5: models.door.budget.ram: unknown key; expected one of flash, stack, cycles
