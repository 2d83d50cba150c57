version: 1
models:
  door:
    source: model.joblib
    placement: {section: '.a"))) int x; //'}
# forest.yml:5: models.door.placement.section: found '.a"))) int x; //'; expected a section name of letters, digits, dots and underscores, such as .my_section
