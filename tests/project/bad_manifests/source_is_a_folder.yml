version: 1
models:
  door:
    source: .
# forest.yml:4: models.door.source: . is not a file
