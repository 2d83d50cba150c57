"""Limits on input. They lie above what users bring, and input past them is refused quickly."""

#: A manifest or a board profile.
MAX_YAML_BYTES = 1 << 20
MAX_YAML_NESTING = 16
#: Counted with aliases expanded.
MAX_YAML_VALUES = 200_000
MAX_MODELS = 256

#: A model or `data` file.
MAX_MODEL_BYTES = 2**30
#: What a compressed model file decompresses to.
MAX_EXPANDED_BYTES = 2**28
#: Rows times features in a `data` file, which is held in memory.
MAX_DATA_VALUES = 50_000_000
MAX_TREES = 100_000
#: Leaves included.
MAX_NODES = 20_000_000
MAX_DEPTH = 10_000
MAX_FEATURES = 65_535
#: Classes, or regression outputs.
MAX_CLASSES = 10_000
#: Outputs of a classifier, or members of a mean of boosted classifiers. Each gets its own code.
MAX_OUTPUTS = 256
MAX_LEAF_VALUES = 100_000_000
#: Named categories, of all features together.
MAX_CATEGORIES = 1_000_000
#: Opcodes in a pickle, or lists and objects in a JSON or UBJSON model.
MAX_PARSE_STEPS = 5_000_000
#: Vectors, lists and strings in an .rds file.
MAX_R_OBJECTS = 1_000_000

#: Rows to train on. Their numbers, and the sum of their bootstrap weights, take 32 bits.
MAX_TRAINING_ROWS = 2_000_000_000
