"""Smartwatch recordings of shoulder exercises, cut into windows of accelerometer features.

The recordings are by David Burns and colleagues (arXiv:1802.01489) and ship in his seglearn
package, under the BSD licence. Run this file to write the CSV and header files beside it again.
"""

from importlib.metadata import distribution
from pathlib import Path
from textwrap import fill, indent

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
WINDOW = 200  # Four seconds at 50 Hz.
CLIP = 300
SCALE = 1 / 4096  # One count in g, as from a 16-bit accelerometer with a range of 8 g.
AXES = ["ax", "ay", "az"]
STATISTICS = {"mean": np.mean, "std": np.std, "min": np.min, "max": np.max}
FEATURES = [f"{axis}_{name}" for axis in AXES for name in STATISTICS]
EXERCISES = {
    "PEN": "pendulum",
    "ABD": "abduction",
    "FEL": "elevation",
    "IR": "internal rotation",
    "ER": "external rotation",
    "TRAP": "trapezius",
    "ROW": "row",
}


def recordings() -> pd.DataFrame:
    """A row for each sample: acceleration in g, and rates of turn in radians a second."""
    file = distribution("seglearn").locate_file("seglearn/data/watch_dataset.npy")
    data = np.load(file, allow_pickle=True).item()
    return pd.concat(
        pd.DataFrame(samples, columns=[*AXES, "gx", "gy", "gz"]).assign(
            rotation=np.linalg.norm(samples[:, 3:], axis=1),
            exercise=EXERCISES[data["y_labels"][label]],
            person=person,
            session=session,
        )
        for session, (samples, label, person) in enumerate(
            zip(data["X"], data["y"], data["subject"], strict=True)
        )
    )


def windows() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Rows of features to train on, and rows from two other people to test on."""
    rows = []
    for _, session in recordings().groupby("session"):
        for start in range(0, len(session) - WINDOW, WINDOW // 2):
            part = session[start : start + WINDOW]
            features = [of(part[axis].to_numpy()) for axis in AXES for of in STATISTICS.values()]
            rows.append([*features, part.rotation.mean(), *part.iloc[0][["exercise", "person"]]])
    table = pd.DataFrame(rows, columns=[*FEATURES, "rotation", "exercise", "person"]).round(3)
    return table[table.person <= 8], table[table.person > 8]


def write_clips() -> None:
    """The middle of one session of each exercise, in counts, from a person unseen in training."""
    table = recordings().query("person == 9").round({"rotation": 2})
    table[AXES] = np.rint(table[AXES] / SCALE).astype(int)
    clips = []
    for _, sessions in table.groupby("exercise"):
        first = sessions[sessions.session == sessions.session.min()]
        clips.append(first[(len(first) - CLIP) // 2 :][:CLIP])
    pd.concat(clips)[[*AXES, "rotation", "exercise"]].to_csv(HERE / "recording.csv", index=False)
    lines = [
        "/* Written by watch.py: recording.csv, as the accelerometer would give it. */",
        "#include <stdint.h>\n",
        f"#define CLIP_SAMPLES {CLIP}\n",
        "static const struct {",
        "    const char *exercise;",
        f"    int16_t samples[CLIP_SAMPLES * {len(AXES)}];",
        "} clips[] = {",
    ]
    for clip in clips:
        numbers = ", ".join(map(str, clip[AXES].to_numpy().ravel()))
        lines += [
            f'    {{"{clip.exercise.iloc[0]}", {{',
            indent(fill(numbers, 92), " " * 8),
            "    }},",
        ]
    (HERE / "recording.h").write_text("\n".join([*lines, "};\n"]))


def write_features() -> None:
    """For the examples that compute their own features."""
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


if __name__ == "__main__":
    write_clips()
    write_features()
