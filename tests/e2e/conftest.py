import os
import pathlib

import pytest

pytest.register_assert_rewrite("harness")

from aarch64 import Execution  # noqa: E402
from chromium import Chromium  # noqa: E402
from firefox import Firefox  # noqa: E402
from harness import build  # noqa: E402
from recorder import Lttng  # noqa: E402


@pytest.fixture(scope="session")
def lttng():
    daemon = Lttng()
    yield daemon
    daemon.close()


@pytest.fixture(scope="session")
def arm_run(tmp_path_factory):
    """An AArch64 program's run, for the CoreSight and SPE tests."""
    return Execution(tmp_path_factory.mktemp("aarch64"))


@pytest.fixture(scope="session")
def scenarios(lttng):
    return build(lttng.directory() / "scenarios", "scenarios.c", "-llttng-ust")


@pytest.fixture(scope="session", params=[Chromium, Firefox], ids=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    """Two origins serve it all temporary directories, and a third Perfetto's web build."""
    ui = [pathlib.Path(dist).parent for dist in [os.environ.get("PERFETTO_DIST")] if dist]
    with request.param(*[tmp_path_factory.getbasetemp()] * 2, *ui) as running:
        yield running


@pytest.fixture
def visit(browser):
    """Opens a page, which must throw nothing. Its tabs are closed after the test."""
    pages, before = [], set(browser.tabs())

    def open_page(target, **size):
        pages.append(browser.open(target, **size))
        return pages[-1]
    yield open_page
    errors = [error for page in pages for error in page.errors()]
    for tab in set(browser.tabs()) - before:
        browser.close_tab(tab)
    assert errors == []
