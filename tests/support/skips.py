"""A pytest plugin: with --forbid-skips, only a test that needs ZEPHYR_BASE may be skipped."""

import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--forbid-skips",
        action="store_true",
        help="fail the run if a test is skipped for any reason but a missing ZEPHYR_BASE",
    )


def pytest_sessionfinish(session):
    terminal = session.config.pluginmanager.get_plugin("terminalreporter")
    if terminal is None or not session.config.getoption("--forbid-skips"):
        return
    forbidden = [
        report.nodeid
        for report in terminal.stats.get("skipped", [])
        if "ZEPHYR_BASE" not in report.longrepr[2]
    ]
    if forbidden:
        terminal.section("skips that fail the run", red=True)
        terminal.line("\n".join(forbidden))
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
