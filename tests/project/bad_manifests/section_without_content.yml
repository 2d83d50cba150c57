version: 1
models:
  door:
    source: model.joblib
    placement: {section: .bss.model}
# forest.yml:5: models.door.placement.section: the linker keeps no content for .bss.model, so the model would be lost; for a model in RAM write placement: ram
