version: 1
models:
  Math:
    source: model.joblib
# forest.yml:3: models.Math: Math.h would hide the system header of that name; use a name such as my_Math
