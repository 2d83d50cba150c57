"""The pages on models, their file and their limits agree with the code."""

import json
import re
from pathlib import Path

from flashforest import limits, load
from flashforest.forest import file as forest_file
from flashforest.forest.reading import Reading
from flashforest.readers import lightgbm, xgboost
from flashforest.readers.formats import FORMATS

DOCS = Path(__file__).parents[2] / "docs"


def page(name):
    return (DOCS / name).read_text(encoding="utf-8")


def test_the_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", page("models.md"), re.S)[1], {})
    assert len(load("iris.forest").roots) == 20


def test_every_suffix_and_objective_is_listed():
    assert all(f"`{suffix}`" in page("models.md") for each in FORMATS for suffix in each.suffixes)
    listed = set(re.findall("`(.*?)`", page("models.md")))
    objectives = {
        re.sub("^rank:.*", "rank:*", name) for name in {*xgboost._LINKS, *lightgbm._LINKS}
    }
    assert objectives - listed == {"reg:linear"}  # An old name of reg:squarederror.


def test_every_key_of_a_reading_is_explained():
    keys = re.findall(
        r"^\| (`.*?`) \|", page("models.md").split("leaves out\n")[1].split("\n## ")[0], re.M
    )
    assert sorted(re.findall(r"\w+", " ".join(keys))) == sorted(vars(Reading()))


def test_the_limits_are_the_codes():
    stated = re.findall(r"\| ([\d,]+) \|$", page("security.md"), re.M)
    names = "MODEL_BYTES EXPANDED_BYTES TREES NODES DEPTH FEATURES CLASSES OUTPUTS LEAF_VALUES"
    names += " CATEGORIES PARSE_STEPS R_OBJECTS"
    assert stated == [f"{getattr(limits, f'MAX_{name}'):,}" for name in names.split()]


def test_the_specification_has_each_key_and_each_array_in_order():
    def first_column(section):
        text = page("forest-file.md").split(f"## {section}\n")[1].split("\n## ")[0]
        return re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|[^|]*", text, re.M)))

    content = (Path(__file__).parents[1] / "forest/saved" / "version-1.forest").read_bytes()
    header = json.loads(content[16 : 16 + int.from_bytes(content[12:16], "little")])
    assert sorted(first_column("Header")) == sorted([*header, *forest_file._ADDED])
    assert first_column("Arrays") == [name for name, _, _ in forest_file._ARRAYS]
