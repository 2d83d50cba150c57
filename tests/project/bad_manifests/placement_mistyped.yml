version: 1
models:
  door:
    source: model.joblib
    placement: RAM
# forest.yml:5: models.door.placement: 'RAM' is not flash, ram or {section: .my_section}; did you mean ram?
