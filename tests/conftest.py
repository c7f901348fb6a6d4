import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from benchmarks.harness import DATA
from truing.cli.app import main

pytest_plugins = ["tests.ledgers", "tests.offices", "tests.servers"]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI everything is installed, so a skipped test is a failed one."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def real_data():
    """Give the path of a public evaluation file by name, or skip where it is absent."""

    def find(name) -> Path:
        path = DATA / f"{name}.parquet"
        if not path.exists():
            pytest.skip(f"{path.name} is absent; set TRUING_DATA to the evaluation data")
        return path

    return find


@pytest.fixture(scope="session")
def examples(tmp_path_factory):
    """A folder with the simulated example files. Tests only read it."""
    from truing.analysis.examples import write_examples

    folder = tmp_path_factory.mktemp("examples")
    write_examples(folder)
    return folder


@pytest.fixture
def cli():
    """Run a command in this process and check its exit status."""

    def run(*words, status=0, input=None):
        result = CliRunner().invoke(main, list(map(str, words)), input, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium, driven by Playwright."""
    from playwright.sync_api import sync_playwright

    path = os.environ.get("TRUING_CHROMIUM") or shutil.which("chromium")
    if not path:
        pytest.skip("chromium is not on PATH; install it or set TRUING_CHROMIUM")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
        yield chromium
        chromium.close()
