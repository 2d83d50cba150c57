# A better model with the same features and classes, for `flashforest pack`.
version: 1
models:
  exercise:
    source: ../models/exercise.joblib
    layout: paper
