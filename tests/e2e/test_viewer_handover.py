"""How the viewer's page hands parts to Perfetto: to its real UI, and to a strict stand-in."""

import pathlib
import shutil

import pytest

import synthetic
from chromium import Chromium
from harness import skip, until
from synthetic import call, say
from timelines import Imported, Site

SECOND = 10**9
START = 1_700_000_000 * SECOND + 123
TWINS = START + 3 * SECOND + 3 * SECOND // 4
STAND_IN = pathlib.Path(__file__).with_name("perfetto-stand-in.html")


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    """In each of four seconds a function prints its name. Then two threads print at one time."""
    steps = [call(name, START + i * SECOND + 10, START + (i + 1) * SECOND - 10,
                  say(START + i * SECOND + SECOND // 2, name))
             for i, name in enumerate(["one", "two", "three", "four"])]
    return synthetic.write(
        tmp_path_factory.mktemp("trace"), call("main", START, START + 4 * SECOND - 1, *steps),
        say(TWINS, "first"), call("help", TWINS - 10**8, TWINS + 10**8, say(TWINS, "twin"), tid=2))


@pytest.fixture
def write_site(browser, trace, tmp_path):
    def write(graph=trace, **params):
        params.setdefault("ui_url", browser.url(shutil.copy(STAND_IN, tmp_path), origin=1))
        return Site(tmp_path / "site", graph, overwrite=True, **params)
    return write


@pytest.fixture
def open_site(write_site, visit):
    """On a busy machine, a tab that is slow to answer must not pass for one that was left."""
    def open_page(**params):
        site = write_site(**params)
        page = visit(site.path / "index.html")
        page.evaluate("perfetto.answerPatienceMs = perfetto.loadPatienceMs = 1e6")
        return site, page
    return open_page


def status(page, start):
    return page.wait(f"(text => text.startsWith('{start}') && text)(byId('status').textContent)")


def given(page, part):
    """What the stand-in took, once that is the part."""
    found = page.popup().wait(
        f"(given.complaint || given.fileName == '{part:06}.pftrace') && given")
    assert "complaint" not in found, found
    return found


def test_the_real_ui_shows_each_lines_mark_and_thread_in_one_tab(browser, open_site, tmp_path):
    if len(browser.servers) < 3:
        skip("PERFETTO_DIST does not name Perfetto's web build")
    # This line's track is a second group, so the UI unfolds none by itself.
    (tmp_path / "log").write_text("[1700000002.9] kernel\n")
    _, page = open_site(ui_url=browser.url(browser.servers[2].root / "index.html"),
                        console=tmp_path / "log")

    def show(line, moment):
        page.click(f"#lines-{line}", x=0.3)
        tab = page.popup()
        tab.wait("document.visibilityState == 'visible'")
        tab.wait(f"globals.sliceDetails.ts == {moment}n")
        tab.wait("Object.values(globals.state.trackGroups)"
                 ".some(group => !group.collapsed && !group.name.startsWith('Misc'))")
        return tab, tab.evaluate(
            "[...globals.engines.values()][0].query(`select s.name || ' on ' || tid v from slice s "
            "join thread_track t on t.id = track_id join thread using (utid) where s.id = "
            "${globals.sliceDetails.id}`).then(result => result.firstRow({v: 'str'}).v)")

    moment = START + 2 * SECOND + SECOND // 2
    tab, selected = show(2, moment)
    assert selected == "lttng_ust_tracef:event on 1"
    # The UI rounds its window outwards.
    span = "globals.timeline.visibleWindow.toTimeSpan()"
    tab.wait(f"Math.abs(Number({span}.duration) - {SECOND // 4}) <= 2")
    assert abs(int(tab.evaluate(f"String({span}.end)")) - (moment + SECOND // 8)) <= 2
    assert tab.evaluate("String(globals.timestampOffset())") == str(START + 2 * SECOND)
    assert page.text("#status").endswith(
        "whose times count from 2.000000 s: this moment is at 0.500000 s there.")
    # The UI is slow to load, and Firefox raises a tab only if that follows the click at once.
    if isinstance(browser, Chromium):
        assert show(6, TWINS)[1] == "twin on 2" and page.popups() == [tab.tab]


def test_a_line_is_handed_over_by_the_documented_protocol(browser, open_site):
    site, page = open_site(title="app")
    page.click("#lines-2")
    found, moment = given(page, 3), START + 2 * SECOND + SECOND // 2
    assert bytes(found["bytes"]) == (site.path / "parts/000003.pftrace").read_bytes()
    assert found["title"] == "app - part 3 at 2.500000 s - 0 here is 2.000000 s"
    assert {name: int(value) for name, value in found["view"].items()} == dict(
        visStart=moment - SECOND // 8, visEnd=moment + SECOND // 8, ts=moment, dur=0, pid=1, tid=1)
    assert [path[-14:] for path in browser.servers[0].requests
            if f"{site.path.parent.name}/site/parts" in path] == ["000003.pftrace"]


def test_a_console_files_line_gets_a_mark_beside_a_thread(open_site, tmp_path):
    (tmp_path / "log").write_text("[1700000000.7] fault\n  détails\n")
    site, page = open_site(console=tmp_path / "log")
    page.click("#lines-2")
    (tmp_path / "handed").write_bytes(bytes(given(page, 1)["bytes"]))
    handed = Imported(tmp_path / "handed", "select name from slice where dur = 0 and ts > "
                      f"{START + SECOND // 2} order by id limit 1")
    assert handed.answers == [[{"name": "  détails"}]]
    assert sorted((one.lane, one.name) for one in handed.calls) == [
        (1, "  détails"), (1, "main"), (1, "one")]


def test_a_click_on_the_overview_opens_that_row_and_finds_its_line(open_site):
    _, page = open_site()
    page.click("#overview", x=0.8, y=0.5)
    view = given(page, 4)["view"]
    assert int(view["ts"]) - START == pytest.approx(3.2 * SECOND, rel=0.01) and view["tid"] == "2"
    assert page.text("#lines [aria-selected=true] .text") == "four"


def test_later_moments_use_the_same_tab(open_site):
    _, page = open_site()
    page.press("/")
    page.type("four")
    page.press("Enter")
    page.press("Enter")
    given(page, 4)
    first = page.popups()
    # The second click overtakes the first.
    page.evaluate("['parts-1', 'parts-0'].forEach(id => byId(id).click())")
    assert given(page, 1)["view"] == {} and page.popups() == first


def test_a_tab_that_the_user_took_elsewhere_is_left_alone(browser, open_site, tmp_path):
    (tmp_path / "other.html").write_text("<title>elsewhere</title>")
    _, page = open_site()
    page.click("#lines-0")
    given(page, 1)
    left = page.popup()
    left.go(browser.url(tmp_path / "other.html"))
    page.evaluate("perfetto.answerPatienceMs = 1")
    page.click("#lines-1")
    assert page.popup(besides=left).wait("given.fileName") == "000002.pftrace"
    assert left.evaluate("document.title") == "elsewhere"


def test_a_ui_that_does_not_answer_is_named_in_full(browser, open_site, tmp_path):
    _, page = open_site(ui_url="../tools/perfetto/")
    page.evaluate("perfetto.loadPatienceMs = 1")
    page.click("#lines-0")
    assert f"at {browser.url(tmp_path / 'tools/perfetto')}/ has not answered" in status(
        page, "The Perfetto UI")
    browser.close_tab(page.popup().tab)
    status(page, "The Perfetto tab was closed.")


def test_a_missing_part_is_reported_and_the_open_one_stays(open_site):
    site, page = open_site()
    (site.path / "parts/000001.pftrace").unlink()
    page.click("#lines-1")
    given(page, 2)
    page.click("#lines-0")
    assert status(page, "Cannot") == "Cannot read parts/000001.pftrace: the server answers 404."
    given(page, 2)


def test_a_site_that_was_written_again_asks_for_a_reload(browser, open_site, write_site, tmp_path):
    def record(name):
        return synthetic.write(tmp_path / name, call(name, START, START + 9, say(START + 5, "hi")))
    site, page = open_site(graph=record("old"))
    write_site(record("new"))
    page.click("#lines-0")
    assert status(page, "This site has been written again").endswith("Reload the page.")
    until(lambda: not page.popups(), "the blank tab to close")
    page.go(browser.url(site.path / "index.html"))
    page.click("#lines-0")
    assert b"new" in bytes(given(page, 1)["bytes"])


def test_a_page_opened_as_a_file_asks_for_its_directory(write_site, visit):
    site = write_site()
    page = visit((site.path / "index.html").as_uri())
    page.click("#lines-0")
    assert page.text("#status").startswith("Serve this directory, or choose it")
    page.choose_directory("folder", site.path)
    status(page, "Click")
    page.evaluate("perfetto.answerPatienceMs = 1e6")
    for line in 1, 2:
        page.click(f"#lines-{line}")
        given(page, line + 1)
    write_site(title="another")
    page.click("#lines-0")
    status(page, "The chosen directory does not hold")


def test_a_page_opened_as_a_file_says_why_a_relative_ui_cannot_work(write_site, visit, tmp_path):
    page = visit((write_site(ui_url="../perfetto/").path / "index.html").as_uri())
    page.click("#lines-0")
    assert f"{(tmp_path / 'perfetto').as_uri()}/ cannot run as a file" in page.text("#status")
    assert not page.popups()
