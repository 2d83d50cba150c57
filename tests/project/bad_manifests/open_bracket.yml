version: 1
models:
  door:
    source: model.joblib
    features: [ax, ay
    layout: code
# forest.yml:6: not valid YAML
