import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real public data, which is not part of the repository."""
    if not (folder := os.environ.get("LYMPHSTAGE_TEST_DATA")):
        pytest.skip("LYMPHSTAGE_TEST_DATA does not name the folder of real data")
    return Path(folder)
