"""The generated header, as C and C++ callers use it."""

import random
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import IsolationForest

import flashforest
from flashforest.boards import find_board
from flashforest.emit.c_names import distinct_words
from flashforest.project.models import load_models
from support.host import WARNINGS, run, sources

PRELUDE = '#include <stdio.h>\n#include <string.h>\n#include "door.h"\n'


def printed(project, body, compiler="gcc"):
    """What a C program with this `main` prints."""
    Path("main.c").write_text(f"{PRELUDE}int main(void) {{ {body} return 0; }}\n")
    flags = ("-std=c99", *WARNINGS, "-I", project.out)
    run(compiler, *flags, "main.c", *sources(project.out), "-o", "main")
    return run(Path("main").absolute()).decode()


def constants(project, *names):
    return [int(n) for n in printed(project, "".join(map(shown, names))).split()]


def shown(expression):
    return f'printf("%ld ", (long)({expression}));'


def test_whole_number_labels_are_their_own_values(project):
    library = project.classifier(labels=[-5, 3, 7, 42])
    project.manifest()
    project.build()
    assert (project.compiled().predict(project.X) == library.predict(project.X)).all()
    assert constants(
        project,
        *("DOOR_CLASS_MINUS_5", "DOOR_CLASS_42", "DOOR_NUM_CLASSES", "door_class_index(42)"),
        *("door_class_index(0)", "door_class_name(0) == 0", 'strcmp(door_class_name(-5), "-5")'),
    ) == [-5, 42, 4, 3, -1, 1, 0]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_any_text_label_comes_back_as_it_was(project, compiler):
    labels = [
        'say "hi"',
        "a b",
        "a_b",
        "café",
        "*/ x /*",
        "??/",
        "back\\",
        "温度",
        "",
        "1\n2",
        "%s",
    ]
    library = project.classifier(labels=labels)
    project.manifest()
    project.build()
    body = 'int i; for (i = 0; i < DOOR_NUM_CLASSES; i++) printf("%s|", door_class_name(i));'
    assert printed(project, body, compiler).split("|")[:-1] == list(library.classes_)
    assert all(text.isascii() for text in project.content().values())


@pytest.mark.parametrize(
    ("labels", "names", "values"),
    [([False, True], ["FALSE", "TRUE"], [0, 1]), ([1.0, 5.0], ["1", "5"], [1, 5])],
)
def test_boolean_and_float_labels(project, labels, names, values):
    project.classifier(labels=labels)
    project.manifest()
    project.build()
    assert constants(project, *(f"DOOR_CLASS_{name}" for name in names)) == values


def test_features_that_collide_as_c_names_get_one_each(project):
    project.classifier(X=project.X.set_axis(["a.b", "a_b", "a_b_2"], axis=1))
    project.manifest()
    project.build()
    names = ["DOOR_FEATURE_A_B_3", "DOOR_FEATURE_A_B", "DOOR_FEATURE_A_B_2", "DOOR_NUM_FEATURES"]
    assert constants(project, *names) == [0, 1, 2, 3]


def test_c_names_are_distinct_and_do_not_hang_on_the_order():
    chance = random.Random(0)
    for _ in range(200):
        texts = sorted(
            {"".join(chance.choices("aA_.2é-", k=chance.randrange(4))) for _ in range(30)}
        )
        words = dict(zip(texts, distinct_words(texts), strict=True))
        assert len(set(words.values())) == len(texts)
        assert all(re.fullmatch("[A-Z0-9]+(_[A-Z0-9]+)*", word) for word in words.values())
        chance.shuffle(texts)
        assert distinct_words(texts) == [words[text] for text in texts]


def test_two_models_from_c_and_cpp(project):
    door, noise = project.classifier(), project.regressor(file="noise.joblib")
    project.manifest(more="  noise: {source: noise.joblib}\n")
    project.build()
    row = ", ".join(f"{value!r}f" for value in project.X.iloc[0].tolist())
    both = '#include "door.h"\n#include "noise.h"\n#include "door.h"\n'
    both += f"const float ROW[] = {{{row}}};\n"
    Path("other.c").write_text(both + "float from_c(void) { return noise_predict(ROW); }\n")
    Path("main.cpp").write_text(
        f'#include <cstdio>\n{both}extern "C" float from_c();\nint main() {{ std::printf('
        '"%s %.9g %.9g", door_class_name(door_predict(ROW)), noise_predict(ROW), from_c()); }\n'
    )
    run("gcc", "-c", *WARNINGS, "-I", project.out, "other.c", *sources(project.out))
    run("g++", *WARNINGS, "-I", project.out, "main.cpp", *Path().glob("*.o"), "-o", "main")
    label, from_cpp, from_c = run(Path("main").absolute()).decode().split()
    assert label == door.predict(project.X[:1])[0]
    assert float(from_cpp) == float(from_c) == pytest.approx(noise.predict(project.X)[0], abs=3e-5)


def test_two_models_that_would_share_a_c_name_are_refused(project):
    project.classifier(X=project.X.set_axis(["num_features", "b", "c"], axis=1))
    project.manifest(more="  door_feature: {source: model.joblib}\n")
    assert "both define DOOR_FEATURE_NUM_FEATURES" in project.refusal()
    project.manifest(more="  door_bell: {source: model.joblib}\n")
    assert len(project.build().splitlines()) == 2


def test_an_isolation_forest_predicts_and_scores(project):
    library = project.save(IsolationForest(n_estimators=5, random_state=0).fit(project.X))
    project.manifest()
    project.build()
    model = project.compiled()
    assert (model.predict(project.X) == library.predict(project.X)).all()
    assert model.score(project.X) == pytest.approx(library.score_samples(project.X), abs=1e-5)
    assert constants(project, "DOOR_OUTLIER", "DOOR_INLIER") == [-1, 1]


def test_a_factors_levels_are_constants_and_data_may_name_them(project):
    forest = flashforest.load(project.regressor())
    replace(forest, categories=(("ay", "wet", 1), ("ay", "very dry", 2))).save("model.forest")
    Path("forest.yml").write_text("version: 1\nmodels: {door: {source: model.forest, data: d.csv}}")
    Path("d.csv").write_text("ax,ay,az\n5,very dry,6\n7,,8\n9,1,0\n")
    project.build()
    assert constants(project, "DOOR_LEVEL_AY_WET", "DOOR_LEVEL_AY_VERY_DRY") == [1, 2]
    rows = load_models("forest.yml", find_board("generic"))[0].request.rows
    np.testing.assert_array_equal(rows, [[5, 2, 6], [7, np.nan, 8], [9, 1, 0]])
    Path("d.csv").write_text("ax,ay,az\n5,wett,6\n")
    assert project.refusal().endswith("is not one of the model's levels; did you mean wet?")


def test_the_fingerprint_follows_the_model_and_not_the_build(project):
    def fingerprint(*settings, board="generic"):
        project.manifest(*settings)
        project.build("--board", board)
        return re.search(rb"DOOR_FINGERPRINT (0x\w{8})u", project.content()["door.h"])[1]

    project.classifier()
    first = fingerprint()
    assert fingerprint("layout: paper", board="samd21") == first
    others = [
        fingerprint(s)
        for s in ("features: [ay, ax, az]", "input: int8\n    scale: 1", "tolerance: 0.1")
    ]
    project.classifier(seed=1)
    assert len({first, *others, fingerprint()}) == 5
