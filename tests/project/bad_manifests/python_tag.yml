version: 1
models:
  door:
    source: !!python/object/apply:os.mkdir [ran]
# forest.yml:4: the YAML tag 'tag:yaml.org,2002:python/object/apply:os.mkdir' is not allowed; write plain values, in quotes if they start with !
