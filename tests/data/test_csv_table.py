"""CSV as people save it gives the clean file's rows, or a message that names the place."""

import random
import re
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from flashforest.data.csv_table import LONGEST_LINE, Table
from flashforest.errors import FlashforestError

NAMES = ["ax", "Air Temp"]
CLEAN = "ax,Air Temp,label\n0.5,-20,idle\n1234.25,3e-2,café\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")

SAVED_AS = {
    "clean": CLEAN,
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR, and none at the end": CLEAN.replace("\n", "\r").strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": SEMICOLONS,
    "semicolons and points": CLEAN.replace(",", ";"),
    "quoted decimal commas": CLEAN.replace("0.5", '"0,5"').replace("1234.25", '"1234,25"'),
    "thousands commas": CLEAN.replace("1234.25", '"1,234.25"'),
    "thousands points": SEMICOLONS.replace("1234", "1.234"),
    "pipes": CLEAN.replace(",", "|"),
    "a title": "Run 4; ax, ay\n\n" + CLEAN,
    "a title that is a column's name": "ax;;\nsep=;\n" + SEMICOLONS,
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "a comment": CLEAN.replace("idle\n", "idle\n# restarted\n"),
    "numpy's header": "# " + CLEAN,
    "logs joined": CLEAN.replace("idle\n", "idle\n\ufeffax,Air Temp,label\n"),
    "other case and R's full stops": CLEAN.replace("ax,Air Temp", "AX,air.temp"),
    "spaces": CLEAN.replace(",", " , "),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "trailing separators": CLEAN.replace("idle", "idle,,").replace("label", "label,"),
    "a comma in a name": SEMICOLONS.replace("\n", ";x, y\n"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "extra and reordered": ',label,n,Air Temp,ax\n0,idle,"a\nb",-20,.5\n1,café,5" x,.03,1234.25\n',
}

REFUSED = {
    "": "t.csv: the file is empty",
    "a,b\n": "t.csv: there are no rows below the header",
    "1,2\n3,4\n": "t.csv: no column is named 'a', 'b'; add a header row",
    "a,bb\n1,2\n": "t.csv: no column is named 'b'; line 1 has 'a', 'bb'; did you mean 'bb'?",
    "a,b,a\n1,2,3\n": "t.csv:1: columns 1 and 3 could both be 'a'",
    "t\n\na,b\n1,2\n\n3,x\n": "t.csv:6: column 'b': 'x' is not a number",
    "a,b\n1,2\n3,2024_01\n": "t.csv:3: column 'b': '2024_01' is not a number",
    "a,b\n1.0,2.0\n1.0,1.5.0\n": "t.csv:3: column 'b': '1.5.0' is not a number",
    "a,b\n1,2\n3\n": "t.csv:3: this row has 1 cells and the header has 2",
    "a,b\n1,2\n1,5,2\n": "t.csv:3: this row has 3 cells and the header has 2",
    'a,b,c\n1,2,x\n1,2,"x\n3,4,y\n': "t.csv:3: this row is not CSV; check its quotes",
    'a,b\n7,"1,234"\n': "t.csv:2: column 'b': '1,234' could have decimals or be 1234",
    "a;b\n1.234;7\n2.345;8\n": "t.csv:2: column 'a': '1.234' could have decimals or be 1234",
    "a;b\n0,5;7\n1.234;8\n": "have different decimal marks; use one mark",
    "a;b\n0,5;7\n1,5;7\n0.25;8\n": "have different decimal marks",
    "a;b\n1.234.567;7\n": "'1.234.567' is not a number; save it without thousands separators",
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="t.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def read(path, numbers, text=(), size=1 << 16):
    """The numbers, the text and the lines, with NaN spelt so that it equals itself."""
    chunks = list(Table(path, [*numbers, *text]).chunks(numbers, text, size))
    return (
        repr(np.concatenate([chunk.numbers for chunk in chunks]).tolist()),
        [row for chunk in chunks for row in zip(*chunk.text, strict=True)],
        [line for chunk in chunks for line in chunk.lines.tolist()],
    )


@pytest.mark.parametrize("size", [1, 1 << 16])
@pytest.mark.parametrize("how", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_clean_rows(how, size, saved):
    numbers, text, _ = read(saved(SAVED_AS[how]), NAMES, ["label"], size)
    assert (numbers, text) == ("[[0.5, -20.0], [1234.25, 0.03]]", [("idle",), ("café",)])


@pytest.mark.parametrize("size", [1, 1 << 16])
@pytest.mark.parametrize("content", REFUSED)
def test_a_fault_is_named(content, size, saved):
    with pytest.raises(FlashforestError, match=re.escape(REFUSED[content])):
        read(saved(content), ["a", "b"], size=size)


def test_missing_cells_are_nan_and_truth_is_a_number(saved):
    path = saved("a,b\n,TRUE\nNA,false\n#N/A,\u22121\n?,inf\n")
    assert read(path, ["a", "b"])[0] == "[[nan, 1.0], [nan, 0.0], [nan, -1.0], [nan, inf]]"


def test_a_later_cell_settles_the_decimal_mark(saved):
    assert read(saved("a;b\n1.234;1\n0.5;2\n"), ["a"], size=1)[0] == "[[1.234], [0.5]]"


def test_one_column_may_have_decimal_commas(saved):
    assert read(saved("a b\n1,5\n"), ["a b"])[0] == "[[1.5]]"


def test_names_that_differ_only_slightly_stay_apart(saved):
    path = saved("t,T,pm2.5,pm25\n1,2,3,4\n")
    assert read(path, ["T", "t", "PM25", "PM2_5"])[0] == "[[2.0, 1.0, 4.0, 3.0]]"
    with pytest.raises(FlashforestError, match="no column is named 'T'"):
        Table(saved("t\n1\n"), ["T", "t"])


@pytest.mark.parametrize("rows_above", [0, 10_000])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_not_guessed(encoding, rows_above, saved):
    path = saved(CLEAN.replace("idle\n", "idle\n" + "1,2,x\n" * rows_above).encode(encoding))
    with pytest.raises(FlashforestError, match=r"t\.csv: not UTF-8 text, near '.*\\x.*'; save"):
        read(path, NAMES)


def test_a_path_is_not_a_pattern(saved):
    saved("a\n1\n", "t1.csv")
    assert read(saved("a\n2\n", "t[1].csv"), ["a"])[0] == "[[2.0]]"


def test_an_endless_line_is_refused(saved):
    with pytest.raises(FlashforestError, match="a line is longer than the limit"):
        Table(saved("a," * LONGEST_LINE), ["a"])


def test_the_chunk_size_never_changes_what_is_read(saved):
    """One chunk is read by the csv module alone; after the first of many, numpy takes over."""
    chance = random.Random(0)
    usual = (["7", "-0", "+12"], ["7.0", "-0.0", "3"], ["0.1", "1e3", "-0.0", "2"])
    odd = ["", "NA", "2.5", '"4"', " 5 ", "9" * 20, "-inf", ".0", "x", '"0,5"']
    labels = ["a", "1.0", '"b,c"', '"d\ne"', ' "f"', '"g""h"', "", 'i"j']
    readable = 0
    for _ in range(300):
        cells = chance.choice(usual)
        rows = [
            [chance.choice(odd if chance.random() < 0.04 else cells) for _ in "ab"]
            + chance.choices(labels, [9, 9, 1, 1, 1, 1, 1, 1], k=2)
            for _ in range(12)
        ]
        content = "a,b,label,note\n" + "".join(",".join(row) + "\n" for row in rows)
        path = saved(content.translate(chance.choice([{}, str.maketrans(",.", ";,")])))
        results = []
        for size in (1, 40, 1 << 16):
            try:
                results.append(read(path, ["b", "a"], ["label"], size))
            except FlashforestError:
                results.append(None)
        assert results[0] == results[1] == results[2], path.read_text()
        readable += results[0] is not None
    assert readable > 200


def test_memory_follows_the_chunk_not_the_file(saved):
    table = Table(saved("a,b,c\n" + "12.5,300,walking\n" * 60_000), ["c"])
    tracemalloc.start()
    count = sum(len(rows.lines) for rows in table.chunks(["a", "b"], ["c"], size=4096))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 60_000
    assert peak < 64 * 4096


def test_reading_imports_nothing_heavy():
    code = (
        "import sys, flashforest.data.csv_table;"
        "sys.exit(bool({'pandas', 'scipy'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
