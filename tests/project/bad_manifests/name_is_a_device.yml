version: 1
models:
  aux:
    source: model.joblib
# forest.yml:3: models.aux: Windows cannot hold a file named aux.h; use a name such as my_aux
