version: 1
models: &a
  <<: *a
# forest.yml:3: nested deeper than the limit of 16 levels
