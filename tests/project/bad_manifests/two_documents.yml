version: 1
models:
  door:
    source: model.joblib
---
version: 1
models:
  door:
    source: model.joblib
# forest.yml:5: not valid YAML
