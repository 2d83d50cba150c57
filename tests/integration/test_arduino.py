"""`build --arduino`: the library's shape, and its example on a stand-in for the Arduino core."""

import numpy as np

from integration.projects import needs, run, write_files
from support import cli
from verifying.projects import classifier, regressor, write_manifest

CORE = """
#include <iostream>
#define F(text) (text)
struct {
    void begin(long) {}
    explicit operator bool() { return true; }
    template <class T> void print(T value) { std::cout << value; }
    template <class T> void println(T value, int = 0) { std::cout << value << '\\n'; }
} Serial;
void delay(long) {}
#include "examples/Predict/Predict.ino"
int main() { setup(); loop(); }
"""


@needs("gcc", "g++")
def test_the_example_predicts_with_every_model(tmp_path):
    manifest = write_manifest(tmp_path, door={"source": classifier()}, bell={"source": regressor()})
    library = tmp_path / "Forests"
    cli.succeed("build", manifest, "--arduino", "--out", library)
    properties = dict(
        line.split("=") for line in (library / "library.properties").read_text().splitlines()
    )
    assert (properties["name"], properties["includes"]) == ("Forests", "door.h,bell.h")

    write_files(tmp_path, {"core.cpp": CORE})
    sources = (library / "src").glob("*.c")
    run("gcc", "core.cpp", *sources, f"-I{library}", f"-I{library}/src", "-lstdc++", cwd=tmp_path)
    lines = run(tmp_path / "a.out").splitlines()
    answer = classifier().classes_[
        np.argmax(sum(t.predict_proba([[0, 0, 0]]) for t in classifier()))
    ]
    assert lines[:3] == ["door: self-test passed", "bell: self-test passed", f"door: {answer}"]


def test_anothers_library_and_a_name_that_the_ide_refuses_are_left_alone(tmp_path):
    words = ("build", write_manifest(tmp_path, door={"source": classifier()}), "--arduino", "--out")
    write_files(tmp_path, {"Servo/library.properties": "name=Servo\n"})
    assert "will not overwrite" in cli.refusal(*words, tmp_path / "Servo")
    assert not (tmp_path / "Servo" / "src").exists()
    assert "allows only" in cli.refusal(*words, tmp_path / "my forests")
