version: 1
models:
  door:
	source: model.joblib
# forest.yml:4: not valid YAML
