version: 1
models:
  exercise:
    source: ../models/exercise.joblib
    window: {channels: [ax, ay, az], length: 200, step: 100}
    input: int16
    scale: 0.000244140625 # One count is 1/4096 g.
    calls: [predict, push]
    data: ../models/recording.csv
    target: exercise
  rotation:
    source: ../models/rotation.joblib
    window: {channels: [ax, ay, az], length: 200, step: 100}
    input: int16
    scale: 0.000244140625
    calls: [predict, push]
    data: ../models/recording.csv
    target: rotation
