version: 1
models:
  votes: &shared
    source: votes.forest
    layout: paper
    data: rows.csv
  counts:
    <<: *shared
    source: counts.forest
    input: int16
  pickled: {source: pickled.joblib, features: [az, ay, ax], layout: code, budget: {flash: 8KiB}}
  boosted: {source: boosted.forest, placement: {section: .models}, budget: {stack: 512}}
  outputs: {source: outputs.forest, tolerance: 1e-4}
  unusual: {source: unusual.forest, placement: ram}
  trained: {source: trained.forest}
