"""The line that every build prints, and the refusal of a model that cannot fit."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import flashforest
from flashforest import layouts

WHOLE = np.random.default_rng(0).integers(0, 200, (600, 3))


def estimate(project, *options):
    return number(r"([\d,]+) bytes of flash \(estimate\)", project.build(*options))


def number(pattern, text):
    return int(re.search(pattern, text)[1].replace(",", ""))


def test_each_model_gets_a_line_with_its_share_of_the_board(project):
    project.classifier()
    project.manifest(more="  bell: {source: model.joblib, layout: paper, placement: ram}\n")
    door, bell = project.build("--board", "samd21").splitlines()
    size = number(r"packed, ([\d,]+)", door)
    assert door == (
        f"door: packed, {size:,} bytes of flash (estimate), "
        f"{100 * size / 262144:.1f}% of 256 KiB on samd21"
    )
    assert re.fullmatch(r"bell: paper, .* on samd21; copied to RAM, [\d.]+% of 32 KiB", bell)


def test_a_budget_holds_to_the_byte(project):
    project.classifier()
    project.manifest("layout: paper")
    size = estimate(project)
    project.manifest("layout: paper", f"budget: {{flash: {size}}}")
    assert estimate(project) == size
    project.manifest("layout: paper", f"budget: {{flash: {size - 1}}}")
    assert project.refusal().startswith(
        "forest.yml:6: models.door.budget.flash: does not fit: as paper it needs an estimated "
        f"{size:,} bytes of flash, 1 more than its budget of {size - 1:,}."
    )


def test_every_remedy_really_fits(project):
    project.regressor(X=WHOLE, trees=12, leaves=60)
    project.manifest("budget: {flash: 1}")
    budget = f"budget: {{flash: {number(r'estimated ([0-9,]+)', project.refusal()) - 20}}}"
    project.manifest(budget)
    message = project.refusal()

    settings = re.findall(r"^  (\w+: [\w.-]+)", message, re.MULTILINE)
    assert {"input", "tolerance"} <= {setting.partition(":")[0] for setting in settings}
    for setting in settings:
        project.manifest(budget, setting)
        project.build()


def test_an_integer_input_is_not_offered_for_fractions(project):
    project.regressor(trees=12, leaves=60)
    project.manifest("layout: paper")
    project.manifest(
        "layout: paper", f"budget: {{flash: {estimate(project, '--board=samd21') - 1}}}"
    )
    message = project.refusal("--board=samd21")
    assert "\n  layout: packed (" in message
    assert "input:" not in message


def test_a_stack_budget_holds(project):
    project.classifier()
    project.manifest("budget: {stack: 4}")
    assert re.search(
        r"budget.stack: .* of stack, \d+ more than its budget of 4\. No ", project.refusal()
    )


def test_a_model_too_big_for_the_board_fails_the_build(project):
    project.regressor(trees=12, leaves=60)
    project.manifest()
    message = project.refusal("--board", "samd21", "--flash-size", "2KiB")
    assert "more than the 2,048 of the board samd21" in message
    assert message.rstrip().endswith(
        "\n  flashforest shrink model.joblib --data ROWS.csv --target COLUMN --flash 2048 "
        "--out door-small.forest"
    )
    assert not project.out.exists()


def test_a_model_in_ram_must_fit_the_ram(project):
    project.regressor(trees=12, leaves=60)
    project.manifest("placement: ram")
    message = project.refusal("--board", "samd21", "--ram-size", "2KiB")
    assert "bytes of RAM" in message
    assert "\n  placement: flash\n" in message


def test_models_share_the_board(project):
    project.classifier()
    project.manifest("layout: paper")
    size = estimate(project)
    project.manifest("layout: paper", more="  bell: {source: model.joblib, layout: paper}\n")
    project.build("--flash-size", 2 * size)
    assert "1 more than the" in project.refusal("--flash-size", 2 * size - 1)


@pytest.mark.parametrize("layout", ["packed", "paper"])
def test_a_huge_model_is_refused_from_samples(project, monkeypatch, layout):
    forest = flashforest.load(project.regressor(X=WHOLE, trees=4, leaves=250))
    copies, nodes = 600, len(forest.feature)

    def copied(references):
        offsets = np.repeat(np.arange(copies, dtype=np.int32) * nodes, len(references))
        return np.tile(references, copies) + offsets * np.tile(references >= 0, copies)

    per_node = ("feature", "threshold", "whole_threshold", "nan_left", "left_share")
    arrays = {name: np.tile(getattr(forest, name), copies) for name in per_node}
    arrays |= {name: copied(getattr(forest, name)) for name in ("roots", "left", "right")}
    arrays["threshold"] += np.random.default_rng(0).uniform(0, 0.4, copies * nodes).astype("f4")
    replace(forest, divisor=4.0 * copies, **arrays).save("huge.forest")
    Path("forest.yml").write_text(
        f"version: 1\nmodels: {{a: {{source: huge.forest, layout: {layout}}}}}"
    )

    plan, work = layouts.plan, []

    def counting(layout, request):
        work.append(len(request.forest.feature))
        return plan(layout, request)

    monkeypatch.setattr(layouts, "plan", counting)
    assert "shrink huge.forest" in project.refusal("--board", "samd21", "--flash-size", "64KiB")
    assert 0 < sum(work) < copies * nodes / 10
