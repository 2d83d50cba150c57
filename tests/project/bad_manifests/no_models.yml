version: 1
models:
# forest.yml:2: models: found nothing; expected at least one model's name, with its source indented under it
