"""`flashforest.build` and `flash_size`, which need no manifest."""

import numpy as np
import pytest

import flashforest


def test_they_give_what_the_command_does(project):
    model = project.classifier()
    project.manifest("layout: code", "features: [az, ay, ax]")
    printed = project.build("--board", "samd21")
    settings = {"board": "samd21", "layout": "code", "features": np.array(["az", "ay", "ax"])}
    size = flashforest.build("model.joblib", "again", name="door", **settings)
    assert f"{size:,} bytes" in printed
    assert project.content("again", hidden=False) == project.content(hidden=False)
    assert flashforest.flash_size(flashforest.load(model), **settings) == size
    assert flashforest.flash_size(model, **settings) == size


def test_a_bad_setting_is_named_and_nothing_is_written(project):
    model = project.classifier()
    with pytest.raises(flashforest.FlashforestError, match=r"^models.model.layot: unknown key"):
        flashforest.build(model, project.out, layot="code")
    with pytest.raises(flashforest.FlashforestError, match="does not fit"):
        flashforest.build(model, project.out, budget={"flash": 10})
    assert not project.out.exists()
