import collections
import os
import pathlib
import tempfile

import pytest

pytest.register_assert_rewrite("harness")

from aarch64 import Execution  # noqa: E402
from chromium import Chromium  # noqa: E402
from command import AWKWARD, Installed, install, open_directory  # noqa: E402
from firefox import Firefox  # noqa: E402
from harness import build, need, run, skip  # noqa: E402
from recorder import USER, Lttng  # noqa: E402


def pytest_terminal_summary(terminalreporter):
    """One line for each reason to skip, where pytest would give one for each test."""
    reasons = collections.Counter(report.longrepr[2].removeprefix("Skipped: ")
                                  for report in terminalreporter.stats.get("skipped", []))
    for reason, count in reasons.most_common():
        terminalreporter.line(f"{count:4} skipped: {reason}")


@pytest.fixture(scope="session")
def lttng():
    daemon = Lttng()
    yield daemon
    daemon.close()


@pytest.fixture(scope="session")
def open_root():
    """A directory that the ordinary user can reach, with the project installed and then moved."""
    with open_directory() as path:
        install(path / "first")
        (path / "first").rename(path / AWKWARD)
        yield path


@pytest.fixture
def cli(open_root):
    """The installed command, run by the ordinary user in an empty directory."""
    directory = pathlib.Path(tempfile.mkdtemp(dir=open_root))
    directory.chmod(0o777)
    return Installed(open_root / AWKWARD, directory)


@pytest.fixture(scope="session")
def perf():
    """For tests that need perf events, which uftrace and `record --waits` use too."""
    if run(need("perf"), "stat", "-e", "cpu-clock", "true", check=False, **USER).returncode:
        skip("perf may not record here")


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
