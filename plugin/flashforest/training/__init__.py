"""Trains random forests within a memory budget. Enter at `trainer.Training` or `estimators`.

1. `intake` reads the `sources` twice, and stores each row in a few words (`encoding`, `storage`).
2. `budget` sizes every array. No size changes the forest.
3. Each job's `grower` splits the nodes whose rows do not fit (`tops`, `searches`) in `passes` over
   the stored rows, and grows the rest in memory (`workspace`). The inner loops are the `kernels`.
4. Finished `trees` stay in a store, from which `scores` and `stored_forest` read them in pieces.

A *bag* is the rows that one tree draws. A *survey* is a pass that finds a node's totals and the
range of each feature in it. `kernels.structs` defines a *task*, a *route* and a *need*.
With `--flash`, `to_size` takes over after step 1.
"""
