import os
import shutil
from pathlib import Path

import pytest

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="session")
def data():
    """The folder of public reference tables; tests that need it skip without it."""
    folder = os.environ.get("FOLDWISE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("FOLDWISE_DATA does not name the folder of reference tables")
    return Path(folder).resolve()


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("Chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture(scope="session", autouse=True)
def _english():
    """The tests read English, whatever language the developer has chosen."""
    os.environ.pop("FOLDWISE_LANGUAGE", None)
