import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of public reference tables; tests that need it skip without it."""
    folder = os.environ.get("FOLDWISE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("FOLDWISE_DATA does not name the folder of reference tables")
    return Path(folder).resolve()
