"""The R export and `.rforest`, on small files whose answers can be read off."""

import random
import re
import struct

import numpy as np
import pytest

import flashforest
from flashforest import limits
from flashforest.errors import FlashforestError

EXPORT = """# {"problem_type":"classification" }
"left daughter","right daughter","split var","split point","status",\
"prediction","tree_idx","node_idx"
2,3,"width",1.6,1,NA,1,1
0,0,NA,0,-1,"walk",1,2
4,5,"height",0.25,1,NA,1,3
0,0,NA,0,-1,"run",1,4
0,0,NA,0,-1,"idle",1,5
0,0,NA,0,-1,"walk",2,1
"""
COMMENT, HEADER, *NODES = EXPORT.splitlines(keepends=True)
REGRESSION = (
    EXPORT.replace("classification", "regression")
    .replace(",1,NA,", ",-3,9,")
    .replace('"walk"', "1.5")
    .replace('"run"', "2.5")
    .replace('"idle"', "-3.5")
)
ROWS = [[1.6, 0], [np.nextafter(np.float32(1.6), np.float32(2)), 0.25], [np.nan, np.nan]]
LEFT, RIGHT = 1 << 31, 1 << 30


def rforest(nodes, trees=1, features=2, classes=3):
    records = (struct.pack("<IIfI", *node) for node in nodes)
    return struct.pack("<IBB2x", trees, features, classes) + b"".join(records)


RFOREST = rforest([(2, 1, 1.6, LEFT), (1, 0, 0.25, LEFT | RIGHT | 1)])


@pytest.fixture
def load(tmp_path):
    def load_content(content, suffix=".csv"):
        path = tmp_path / f"m{suffix}"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return flashforest.load(path)

    return load_content


@pytest.mark.parametrize(
    "content",
    [
        EXPORT,
        HEADER + "".join(NODES),
        COMMENT + HEADER + "".join(reversed(NODES)),
        '\ufeff"# {""problem_type"":""classification"" }";;\r\n'
        + (HEADER.upper() + "".join(NODES)).replace(",", ";").replace(".", ",").replace('"', ""),
    ],
    ids=["as exported", "no comment", "sorted", "through a spreadsheet"],
)
def test_a_typed_value_goes_where_r_sends_it_and_a_tie_to_the_first_class(content, load):
    forest = load(content)
    assert (forest.feature_names, forest.naming) == (("width", "height"), "unordered")
    assert forest.labels == ("idle", "run", "walk")
    assert forest.predict(ROWS).tolist() == ["walk", "run", "idle"]


@pytest.mark.parametrize("content", [REGRESSION, REGRESSION.partition("\n")[2]])
def test_regression_is_the_mean_of_the_leaves(content, load):
    assert load(content).predict(ROWS).tolist() == [1.5, 2, -1]


def test_whole_labels_are_numbers_in_numeric_order(load):
    numbered = EXPORT.replace("walk", "10").replace("run", "9").replace("idle", "-1")
    assert load(numbered).class_values == (-1, 9, 10)
    assert load(numbered.replace('"9"', '"09"')).labels == ("-1", "09", "10")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("".join(NODES[4:]), "", "m.csv:5: column 'right daughter': no such node follows"),
        ("4,5,", "1,5,", "m.csv:5: column 'left daughter': no such node follows"),
        ("4,5,", "4,4,", "reached twice"),
        ("4,5,", "4,2000000000,", "m.csv:5: column 'right daughter': no such node"),
        ("4,5,", "4.5,5,", "m.csv:5: column 'left daughter': expected a whole number"),
        (NODES[3], "", "m.csv:6: column 'node_idx': this node is there twice, or the one before"),
        (",2,1\n", ",1000000000,1\n", "m.csv:8: column 'tree_idx': the tree before this one is"),
        ("1.6,1,", "1.6,-1,", "m.csv:3: column 'left daughter': expected 0 when"),
        ("1.6", "NA", "m.csv:3: column 'split point': a split needs a number"),
        ('"run"', "", "m.csv:6: column 'prediction': a leaf needs a class"),
        ("classification", "regression", "m.csv:4: column 'prediction': 'walk' is not a number"),
        ("classification", "survival", "problem_type is 'survival'"),
        ("split var", "variable", "no column is named 'split var'"),
    ],
)
def test_a_damaged_export_is_named_by_line_and_column(old, new, message, load):
    with pytest.raises(FlashforestError, match=re.escape(message)):
        load(EXPORT.replace(old, new))


def test_an_export_is_not_read_past_the_limit_on_nodes(load, monkeypatch):
    monkeypatch.setattr(limits, "MAX_NODES", 5)
    with pytest.raises(FlashforestError, match="more than the limit of 5 rows"):
        load(EXPORT)


def test_an_rforest_compares_floats_as_they_are(load):
    assert load(RFOREST, ".rforest").predict(ROWS).tolist() == [2, 1, 0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (RFOREST[:-1], "it ends inside a node"),
        (RFOREST[:-16], "its trees need 2 nodes, and it has 1"),
        (struct.pack("<I", 10**9) + RFOREST[4:], "1,000,000,000 trees; the limit is"),
        (rforest([(0, 0, 0, LEFT)]), "a tree has a cycle"),
        (rforest([(0, 3, 0, LEFT | RIGHT)]), "a leaf has class 3, of only 3"),
        (rforest([(0, 1, 0, LEFT | RIGHT | 2)]), "a feature that the model does not have"),
        (rforest([(0, 1, np.nan, LEFT | RIGHT)]), "a threshold is not a number"),
        (rforest([(0, 0x7F800001, 0, LEFT | RIGHT)], classes=0), "not a finite number"),
        (
            rforest(
                [(0, n + 1, 0, LEFT) for n in range(limits.MAX_DEPTH)] + [(0, 0, 0, LEFT | RIGHT)]
            ),
            "deeper than the limit",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_rforest_is_refused(content, message, load):
    with pytest.raises(FlashforestError, match=message):
        load(content, ".rforest")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("good", "suffix", "alphabet"),
    [
        (EXPORT.encode(), ".csv", b'0123459-.,;"\ne#N\0\xff'),
        (REGRESSION.encode(), ".csv", b'0123459-.,;"\ne#N\0\xff'),
        (RFOREST, ".rforest", bytes([0, 1, 2, 3, 0x40, 0x7F, 0x80, 0xC0, 0xFF])),
    ],
    ids=["classification", "regression", "rforest"],
)
def test_seeded_fuzzing_gives_a_model_or_a_message_of_our_own(good, suffix, alphabet, load):
    chance, models = random.Random(0), 0
    for _ in range(200):
        content = bytearray(good)
        for _ in range(chance.randint(1, 3)):
            start = chance.randrange(len(content))
            content[start : start + chance.choice([0, 1, 1, 1, 5])] = [chance.choice(alphabet)]
        try:
            forest = load(bytes(content), suffix)
        except FlashforestError as error:
            assert re.match(r".*m\.\w+(:\d+)?: [^\n]+$", str(error))
            assert error.__cause__ is None or isinstance(error.__cause__, FlashforestError), content
        else:
            models += len(forest.predict(np.zeros((1, len(forest.feature_names)))))
    assert models > 5
