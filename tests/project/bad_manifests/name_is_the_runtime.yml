version: 1
models:
  flashforest:
    source: model.joblib
# forest.yml:3: models.flashforest: names that start with flashforest are the runtime's; use a name such as my_flashforest
