version: 1
models:
  door:
    source: model.joblib
  Door:
    source: model.joblib
# forest.yml:5: models.Door: differs from 'door' only in case, so their constants and files would collide
