version: 2
forests: {door: {file: model.joblib}}
# forest.yml:1: version: this flashforest reads version 1, not 2; upgrade flashforest
