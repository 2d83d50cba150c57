version: 1
models: &a
  door: *a
# forest.yml:2: nested deeper than the limit of 16 levels
