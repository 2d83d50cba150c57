version: 1
models:
  door:
    layout: packed
# forest.yml:3: models.door: the key 'source' is missing
