# A better model with the same features and classes, for `flashforest pack`.
version: 1
models:
  exercise:
    source: shrunk.forest
    updatable: true
