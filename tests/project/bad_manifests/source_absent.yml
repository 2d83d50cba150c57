version: 1
models:
  door:
    source: trained/a.onnx
# forest.yml:4: models.door.source: there is no file trained/a.onnx; paths are relative to the manifest
