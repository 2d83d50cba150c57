version: 1
models:
  door:
    source: model.joblib
   layout: code
# forest.yml:5: not valid YAML
