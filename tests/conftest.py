import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright


def pytest_collection_modifyitems(items):
    """The test on Slurm takes minutes, and mostly waits. Started last, it would leave the other process idle."""
    items.sort(key=lambda item: item.path.name != "test_slurm.py")


def named_by(variable, what):
    if not (folder := os.environ.get(variable)):
        pytest.skip(f"{variable} does not name the folder of {what}")
    return Path(folder)


@pytest.fixture(scope="session")
def data():
    """The folder of real public data, which is not part of the repository."""
    return named_by("LYMPHSTAGE_TEST_DATA", "real data")


@pytest.fixture(scope="session")
def releases():
    """The folder that holds a finished project of each release, as `{commit}.tar.gz`."""
    return named_by("LYMPHSTAGE_TEST_RELEASES", "released projects")


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
