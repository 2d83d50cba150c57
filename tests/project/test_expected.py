"""`expected`: the user's own predictions are an oracle for `build`."""

import numpy as np
import pytest
from xgboost import XGBRegressor


def record(project, model, rows=None, **saving):
    rows = project.X if rows is None else rows
    table = rows.assign(predicted=model.predict(rows))
    table.to_csv("rows.csv", index=False, **saving)
    return table


@pytest.mark.parametrize("labels", [("idle", "wave"), (3, 7, 42), (False, True), (0.0, 1.0)])
def test_one_other_class_stops_the_build_at_its_line(project, labels):
    table = record(project, project.classifier(labels))
    project.manifest("data: rows.csv", "expected: predicted")
    project.build()
    built = project.content()
    table.loc[7, "predicted"] = next(each for each in labels if each != table.predicted[7])
    table.to_csv("rows.csv", index=False)
    message = project.refusal()
    assert message.startswith("rows.csv:9: column 'predicted': the recorded prediction is")
    assert "1 of 300 rows differ" in message
    assert project.content() == built


@pytest.mark.parametrize("spelling", ["{!r}", "{:.2f}", "{:.4g}"])
def test_values_may_be_rounded_but_not_wrong(project, spelling):
    table = record(project, project.regressor())
    project.manifest("data: rows.csv", "expected: predicted")
    table.assign(predicted=table.predicted.map(spelling.format)).to_csv("rows.csv", index=False)
    project.build()
    table.loc[0, "predicted"] += 0.02
    table.assign(predicted=table.predicted.map(spelling.format)).to_csv("rows.csv", index=False)
    assert "1 of 300 rows differ" in project.refusal()


def test_it_catches_what_a_file_leaves_out(project):
    rows = project.X.round()
    model = XGBRegressor(n_estimators=5, missing=0).fit(rows, np.where(rows.ax == 0, 9, rows.ax))
    model.save_model("model.json")
    record(project, model, rows)
    project.manifest("data: rows.csv", "expected: predicted", source="model.json")
    assert "the model file leaves out something" in project.refusal()


def test_rows_between_two_counts_are_taken_as_they_were_recorded(project):
    record(project, project.classifier())
    project.manifest("data: rows.csv", "expected: predicted", "input: int8", "scale: 0.25")
    project.build()
    project.classifier(seed=1, labels=("wave", "idle"))
    assert "rows differ" in project.refusal()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["expected: predicted"], "expected: this needs the key 'data' too"),
        (["data: rows.csv", "expected: predictd"], "did you mean 'predicted'?"),
        (["data: rows.csv", "target: ax"], "rows.csv:2: column 'ax': '0.12573022' is not a label"),
        (["data: rows.csv", "target: [ax, ay]"], "the model gives 1 answer for a row"),
        (["calls: [score]"], "calls[0]: this model has no score"),
    ],
)
def test_a_bad_column_or_key_is_named(project, settings, message):
    record(project, project.classifier())
    project.manifest(*settings)
    assert message in project.refusal()
