version: 1
models:
  door:
    source: model.joblib
    features: [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]
# forest.yml:5: nested deeper than the limit of 16 levels
