sample:
  name: Exercise watch
  description: A classifier and a regressor on a smartwatch's accelerometer
tests:
  sample.flashforest.exercise_watch:
    tags: flashforest
    platform_allow:
      - native_sim/native/64
      - samd21_xpro
      - adafruit_itsybitsy_m4_express
      - rpi_pico2/rp2350a/m33
      - rpi_pico2/rp2350a/hazard3
    integration_platforms:
      - native_sim/native/64
    harness: console
    harness_config:
      type: multi_line
      regex:
        - "self-test passed"
        - "pendulum: predicted pendulum"
        - "done"
