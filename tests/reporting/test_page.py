"""`flashforest report --html`."""

import json
import os
from html.parser import HTMLParser

import joblib
import pytest
from sklearn.tree import DecisionTreeClassifier

from support import cli
from verifying.projects import ROWS, classifier, write_manifest

NAMES = ("<script>alert(1)</script>", '"><img src=x onerror=alert(1)>&amp;</dd><!--')
# Windows allows few of these characters in a file's name.
FILE_NAME = "a' onload='x &lt;" + ("" if os.name == "nt" else '"><iframe>')


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def values(self, tag, name, wanted=""):
        chosen = (found for each, found in self.elements if each == tag)
        return [found[name] for found in chosen if wanted in found.get("class", "")]


def written(manifest, *options):
    path = manifest.with_name("page.html")
    options = ("--html", path, "--json", "--jobs", 1, "--rows", 4, *options)
    [model] = json.loads(cli.succeed("report", manifest, *options))["models"]
    return Page(path), model["results"]


def test_names_stay_text_and_the_page_refers_to_nothing_outside_itself(tmp_path):
    rows = ROWS.rename(columns=dict(zip(("ax", "az"), NAMES, strict=True)))
    stump = DecisionTreeClassifier(max_depth=1).fit(rows, ROWS.ay > 0)
    joblib.dump(stump, tmp_path / f"{FILE_NAME}.joblib")
    profile = tmp_path / f"{FILE_NAME}.yml"
    timing = {"name": "<b>cache", "line_bytes": 8, "lines": 8, "ways": 1, "miss_cycles": 1}
    profile.write_text(json.dumps({"based_on": "samd21", "flash_timings": [timing]}))
    manifest = write_manifest(tmp_path, door={"source": f"{FILE_NAME}.joblib"})
    page, _ = written(manifest, "--board", profile)

    for name in (*NAMES, f"{FILE_NAME}.joblib", "<b>cache"):
        assert name in page.text
    assert f"Where the flash goes on {FILE_NAME}" in [
        found.get("aria-label") for _, found in page.elements
    ]
    assert not {tag for tag, _ in page.elements} & {"script", "img", "iframe", "link"}
    attributes = {name for _, found in page.elements for name in found}
    assert not [name for name in attributes if name.startswith(("on", "src", "href"))]
    assert "url(" not in page.text and "@import" not in page.text


def test_the_charts_are_drawn_to_the_figures(tmp_path):
    manifest = write_manifest(tmp_path, door={"source": classifier(), "data": "rows.csv"})
    page, cells = written(manifest, "--board", "samd21")

    widths = [float(found["width"]) for tag, found in page.elements if tag == "rect"]
    sizes = [size for cell in cells for size in cell["flash_by_kind"].values() if size]
    scale = max(widths) / max(sizes)
    assert widths[-len(sizes) :] == pytest.approx([scale * size for size in sizes], abs=0.7)

    stems = [path[1:].partition("V")[0].split() for path in page.values("path", "d", "stem")]
    assert len(stems) == len(cells)
    across = [float(x) for x, _ in stems]
    down = [float(y) for _, y in stems]
    assert order(across) == order([cell["flash"] for cell in cells])
    assert order(down) == order([-cell["zero_wait"]["mean_us"] for cell in cells])
    for cell in cells:
        assert f"{cell['flash']:,}" in page.text


def order(values):
    return sorted(range(len(values)), key=values.__getitem__)


@pytest.mark.parametrize(
    ("options", "verdict"),
    [("--board generic", "size unknown"), ("--board samd21 --flash-size 64", "does not fit")],
)
def test_a_page_with_nothing_to_time_still_shows_the_bytes(options, verdict, tmp_path):
    page, _ = written(write_manifest(tmp_path, door={"source": classifier()}), *options.split())
    assert verdict in page.text and "Where the bytes go" in page.text
    assert "mean latency" not in page.text and page.values("rect", "width", "kind-estimate")
