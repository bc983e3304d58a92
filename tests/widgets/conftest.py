import pytest

from tests.widgets.lab import Notebook, running_browser, running_lab


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    with running_lab(tmp_path_factory.mktemp("lab")) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    """Per module, since Playwright's event loop would get in the way of other tests."""
    with running_browser() as chromium:
        yield chromium


@pytest.fixture
def open_notebook(browser, lab):
    """Open a new notebook with the given code cells. It must work without the internet."""
    opened = []

    def open_with(*cells, **options):
        opened.append(Notebook(lab, browser, cells, **options))
        return opened[-1]

    yield open_with
    for notebook in opened:
        notebook.close()
    assert not [url for notebook in opened for url in notebook.outside_requests]
