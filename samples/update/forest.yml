# What the firmware is built with. Layout paper adds the functions that load a blob.
version: 1
models:
  exercise:
    source: first.forest
    layout: paper
