"""A blob replaces a model that has a window, with other trees on other statistics."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from flashforest.forest.window import Window
from flashforest.window.values import as_features
from support import cli
from support.host import SANITIZERS, WARNINGS, run, sources
from verifying.projects import report

from .cases import random_windows, ruler

WINDOW = Window(("x", "y"), 20, 10, scales=(0.001, 0.001))
MAIN = """
#include <stdio.h>
#include "door-blob.h"

static uint32_t partition[1 << 14];
static int16_t samples[DOOR_WINDOW_LENGTH * DOOR_NUM_CHANNELS];
static door_stream stream;

int main(int count, char **words)
{
    door_blob model;
    FILE *file = fopen(words[count - 1], "rb");
    size_t room = fread(partition, 1, sizeof partition, file);

    fclose(file);
    door_blob_use_built_in(&model);
    printf("%d ", model.fingerprint == DOOR_FINGERPRINT);
    printf("%d ", (int)door_blob_check(&model, partition, room));
    while (fread(samples, sizeof samples, 1, stdin) == 1) {
        const int16_t *next = samples;
        size_t left = DOOR_WINDOW_LENGTH;
        float whole[DOOR_NUM_OUTPUTS], streamed[DOOR_NUM_OUTPUTS];

        while (door_push_block(&stream, &next, &left)) {
        }
        door_blob_predict(&model, samples, whole);
        door_blob_stream_predict(&model, &stream, streamed);
        for (int i = 0; i < DOOR_NUM_OUTPUTS; i++) {
            printf("%g %g ", (double)whole[i], (double)streamed[i]);
        }
    }
    return 0;
}
"""


def test_firmware_takes_a_model_of_the_same_window_and_no_other(project):
    windows = random_windows(WINDOW, 12)
    first = ruler(WINDOW, ["x_std", "x_min", "y_mean"], windows[:4])
    second = ruler(replace(WINDOW, step=3), ["y_rms", "y_var", "x_range"], windows)
    first.save("model.forest")
    project.manifest("updatable: true", source="model.forest")
    project.build()
    Path("main.c").write_text(MAIN)
    run("gcc", "-std=c99", *WARNINGS, *SANITIZERS, "-Iout", "main.c", *sources("out"), "-o", "main")

    def check(offered, status, in_use):
        offered.save("model.forest")
        cli.succeed("pack", "--out", "model.bin")
        printed = np.array(run("./main", "model.bin", stdin=windows.tobytes()).split(), float)
        wanted = np.repeat(in_use.predict(as_features(in_use, windows)), 2)
        assert printed.tolist() == pytest.approx([1, status, *wanted], abs=1e-3)

    check(second, 0, second)
    narrow = ruler(WINDOW, ["y_max", "y_min", "x_max"], windows)
    check(narrow, 0, narrow)
    other_features = 6
    for slip in ({"length": 21}, {"scales": (0.001, 0.002)}):
        check(replace(first, window=replace(WINDOW, **slip)), other_features, first)


def test_the_estimate_can_cover_the_blob_functions(project):
    names = [f"{channel}_{each}" for channel in "xy" for each in ("std", "rms", "min", "mean")]
    ruler(WINDOW, names, random_windows(WINDOW, 4)).save("model.forest")
    project.manifest("updatable: true", "calls: [predict, blob]", source="model.forest")
    estimate = int(project.build("--board", "samd21").split()[2].replace(",", ""))
    cell = report("forest.yml", "--board", "samd21", "--rows", 2)["door"]["samd21", "packed"]
    assert 0.8 * estimate < cell["flash"] <= estimate
