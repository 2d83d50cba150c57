"""The benchmark of whole commands still runs, and its page has a row for each case."""

import re

from benchmarks import commands, learning


def test_a_filtered_run_prints_a_figure_and_leaves_the_page(tmp_path, capsys):
    before = commands.PAGE.read_bytes()
    words = ["--table", "build", "--size", "tiny", "--match", "nothing changed", "--repeats", "1"]
    commands.main([*words, "--work", str(tmp_path)])
    assert re.search(r"\| nothing changed +\| \d+\.\d\d s, \d+ MiB", capsys.readouterr().out)
    assert commands.PAGE.read_bytes() == before


def test_the_page_has_every_case():
    page = commands.PAGE.read_text(encoding="utf-8")
    titles = re.findall(r"^\| (\S.*?) +\|", page, re.MULTILINE)
    assert titles == [
        *(case.title for name in ("build", "others") for case in commands.TABLES[name]),
        *learning.CASES,
    ]


def test_the_learning_benchmark_prints_a_figure(tmp_path, capsys):
    learning.main(["--windows", "20", "--match", "`features`", "--work", str(tmp_path)])
    assert re.search(r"\| `features` +\| \d+\.\d s, \d+ MiB", capsys.readouterr().out)
