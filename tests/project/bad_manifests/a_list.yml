- model.joblib
# forest.yml:1: found a list; expected a flashforest manifest, with the keys version and models
