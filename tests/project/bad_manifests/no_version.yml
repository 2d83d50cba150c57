models:
  door:
    source: model.joblib
# forest.yml:1: the key 'version' is missing
