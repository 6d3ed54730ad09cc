"""Keeps each test's failing cases, takes the --kernlaw options, and gathers one page for the run."""

from __future__ import annotations

import hashlib
import os
import re
import secrets
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from . import _context
from ._rootdir import run_again_if_misled
from ._run_page import is_replaceable, write_page

#: With one of these options, pytest runs no test.
LISTINGS = ("collectonly", "setuponly", "setupplan", "showfixtures", "show_fixtures_per_test", "cacheshow")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("kernlaw")
    group.addoption("--kernlaw-seed", metavar="N", help="the seed of every kernlaw.check, or random")
    group.addoption(
        "--kernlaw-cases", metavar="N", type=int, help="the cases for each law of every kernlaw.check"
    )
    group.addoption(
        "--kernlaw-report", metavar="DIR", help="write one page on every kernlaw.check to DIR/index.html"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    if hasattr(config, "workerinput"):
        return None
    return run_again_if_misled(config, ("--kernlaw-seed", "--kernlaw-cases", "--kernlaw-report"))


class Plugin:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.is_worker = hasattr(config, "workerinput")
        seed = config.getoption("kernlaw_seed")
        if seed == "random":
            seed = config.workerinput["kernlaw_seed"] if self.is_worker else secrets.randbits(32)  # type: ignore[attr-defined]
        options = {"seed": seed, "cases": config.getoption("kernlaw_cases")}
        self.options = {key: value for key, value in options.items() if value is not None}
        runs_tests = not any(config.getoption(name, None) for name in LISTINGS)
        folder = config.getoption("kernlaw_report") if runs_tests else None
        self.page = config.invocation_params.dir / folder / "index.html" if folder else None
        if self.page and not is_replaceable(self.page):
            raise pytest.UsageError(
                f"{self.page} was not written by kernlaw; choose another --kernlaw-report"
            )
        self.checks: list[dict[str, str]] = []
        # Output is not captured at this point.
        self.terminal = os.dup(2)
        config.add_cleanup(lambda: os.close(self.terminal))

    def store_of(self, item: pytest.Item) -> Path | None:
        if not hasattr(self.config, "cache"):
            return None
        name = re.sub(r"\W+", "-", item.name, flags=re.ASCII).strip("-")[:60]
        digest = hashlib.sha256(item.nodeid.encode(errors="replace")).hexdigest()[:8]
        # It is made only once a check writes to it, and --cache-clear removes it.
        return self.config.cache._cachedir / "d" / "kernlaw" / f"{name}-{digest}"

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["kernlaw_seed"] = self.options.get("seed")

    def pytest_sessionstart(self) -> None:
        if self.page and not self.is_worker:
            self.page.unlink(missing_ok=True)  # A run that crashes leaves no old verdict to publish.

    def pytest_report_header(self) -> list[str]:
        return [f"kernlaw: seed {self.options['seed']}"] if "seed" in self.options else []

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        outer = _context.current
        _context.current = _context.Context(
            self.options, self.store_of(item), self.terminal, [], wants_pages=bool(self.page)
        )
        yield
        _context.current = outer

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        outcome = yield
        if checks := _context.current.checks:
            # xdist brings a report's attributes from its workers.
            outcome.get_result().kernlaw_checks = checks.copy()
            checks.clear()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.checks += [{"test": report.nodeid, **check} for check in getattr(report, "kernlaw_checks", ())]

    def pytest_sessionfinish(self) -> None:
        if self.page and not self.is_worker:
            write_page(self.page, self.checks)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if partial := [check for check in self.checks if check["left_out"]]:
            terminalreporter.write_sep("-", "kernlaw: what the passes leave out")
            for check in partial:
                terminalreporter.write_line(f"{check['test']}: {check['title']}. {check['left_out']}")
        if self.page:
            terminalreporter.write_sep("-", f"kernlaw report: {self.page}")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Plugin(config), "kernlaw-run")
