# What the firmware is built with. `updatable` adds the functions that load a blob.
version: 1
models:
  exercise:
    source: first.forest
    updatable: true
