version: 1
models:
  exercise:
    source: ../models/exercise.joblib
    data: ../models/typical.csv
  rotation:
    source: ../models/rotation.joblib
    data: ../models/typical.csv
