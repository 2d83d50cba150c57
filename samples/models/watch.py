"""Smartwatch recordings of shoulder exercises, cut into windows of accelerometer features.

The recordings are by David Burns and colleagues (arXiv:1802.01489) and ship in his seglearn
package, under the BSD licence. Run this file to write typical.csv and examples.h again.
"""

from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
WINDOW = 200  # Four seconds at 50 Hz.
STATISTICS = {"mean": np.mean, "std": np.std, "min": np.min, "max": np.max}
FEATURES = [f"{axis}_{name}" for axis in ("ax", "ay", "az") for name in STATISTICS]
EXERCISES = {
    "PEN": "pendulum",
    "ABD": "abduction",
    "FEL": "elevation",
    "IR": "internal rotation",
    "ER": "external rotation",
    "TRAP": "trapezius",
    "ROW": "row",
}


def windows() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Rows to train on, and rows from two other people to test on."""
    file = distribution("seglearn").locate_file("seglearn/data/watch_dataset.npy")
    data = np.load(file, allow_pickle=True).item()
    rows = []
    for samples, label, person in zip(data["X"], data["y"], data["subject"], strict=True):
        for start in range(0, len(samples) - WINDOW, WINDOW // 2):
            acceleration, gyroscope = np.hsplit(samples[start : start + WINDOW], 2)
            features = [of(axis) for axis in acceleration.T for of in STATISTICS.values()]
            rotation = np.linalg.norm(gyroscope, axis=1).mean()
            rows.append([*features, rotation, EXERCISES[data["y_labels"][label]], person])
    table = pd.DataFrame(rows, columns=[*FEATURES, "rotation", "exercise", "person"]).round(3)
    return table[table.person <= 8], table[table.person > 8]


if __name__ == "__main__":
    typical = windows()[1].groupby("exercise").sample(20, random_state=0).drop(columns="person")
    typical.to_csv(HERE / "typical.csv", index=False)
    lines = [
        "/* Written by watch.py: a window of each exercise, from people unseen in training. */",
        "static const struct {",
        "    const char *exercise;",
        f"    float features[{len(FEATURES)}];",
        "} examples[] = {",
    ]
    for exercise, row in typical.groupby("exercise").first().iterrows():
        numbers = ", ".join(f"{value}f" for value in row[FEATURES])
        lines += [f'    {{"{exercise}",', f"     {{{numbers}}}}},"]
    (HERE / "examples.h").write_text("\n".join([*lines, "};\n"]))
