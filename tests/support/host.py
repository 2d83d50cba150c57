"""Compiles a generated folder for this machine and calls it on numpy rows. Enter at `HostModel`."""

import re
import subprocess
from pathlib import Path

import numpy as np

from flashforest.building.generation import write_folder

WARNINGS = ("-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror")
SANITIZERS = ("-fsanitize=undefined,address", "-fno-sanitize-recover=all")
_DRIVER = Path(__file__).with_name("host_driver.c")


def sources(folder):
    """What a user compiles: every .c and .S file."""
    return sorted([*Path(folder).glob("*.c"), *Path(folder).glob("*.S")])


def run(*command, stdin=b""):
    """The output of a command that must succeed."""
    done = subprocess.run(list(map(str, command)), input=stdin, capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr.decode(errors="replace")[:4000]
    return done.stdout


def build_on_host(request, layout, folder, **options):
    """Generate one model into `folder`, and compile it."""
    write_folder(request, layout, folder)
    return HostModel(folder, request.name, **options)


class HostModel:
    """One model of a generated folder, called as its header declares."""

    def __init__(self, folder, name, compiler="gcc", sanitize=False, flags=("-O1",)):
        folder = Path(folder)
        header = (folder / f"{name}.h").read_text()
        returns, c_type = re.search(rf"(\w+) {name}_predict\(const (\w+)", header).groups()
        self.dtype = np.dtype("float32" if c_type == "float" else c_type.removesuffix("_t"))
        self._returns = returns
        self._features = int(re.search(r"_NUM_FEATURES = (\d+)\n", header)[1])
        self._outputs = int(re.search(r"{ \w+_NUM_(?:CLASSES|OUTPUTS) = (\d+)", header)[1])
        if returns != "int":
            calls = {"RETURNS_VALUE" if returns == "float" else "WRITES_VALUES": "predict"}
        elif f"float {name}_score(" in header:
            calls = {"RETURNS_CLASS": "predict", "RETURNS_VALUE": "score"}
            self._outputs = 1
        else:
            calls = {"RETURNS_CLASS": "predict", "WRITES_VALUES": "predict_proba"}
            calls |= {"CLASSIFIES": "classify"} if f" {name}_classify(" in header else {}
        macros = {
            "HEADER": f'"{name}.h"',
            "INPUT": c_type,
            "FEATURES": self._features,
            "OUTPUTS": self._outputs,
            "SELF_TEST": f"{name}_self_test",
            **{macro: f"{name}_{function}" for macro, function in calls.items()},
        }
        self.program = folder.with_name(f"{folder.name}-{name}-{compiler}")
        run(
            *(compiler, "-std=c99", *WARNINGS, *flags, *(SANITIZERS if sanitize else ())),
            *(f"-D{macro}={value}" for macro, value in macros.items()),
            *("-I", folder, _DRIVER, *sources(folder), "-o", self.program),
        )

    def predict(self, rows):
        """The class value, the value or the row of values for each row."""
        if self._returns == "int":
            return self._call("class", rows, np.int32)
        return self.score(rows) if self._returns == "float" else self.predict_proba(rows)

    def classify(self, rows):
        """The class value and its probability for each row."""
        return self._call("classify", rows, np.float64).reshape(-1, 2)

    def predict_proba(self, rows):
        return self._call("values", rows, np.float32).reshape(-1, self._outputs)

    def score(self, rows):
        return self._call("values", rows, np.float32)

    def self_test(self):
        return int(run(self.program, "self_test"))

    def _call(self, function, rows, dtype):
        rows = np.ascontiguousarray(rows, self.dtype)
        assert rows.shape[1:] == (self._features,)
        return np.frombuffer(run(self.program, function, stdin=rows.tobytes()), dtype)
