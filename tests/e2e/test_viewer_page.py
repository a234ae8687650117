"""The viewer's page in real browsers: its lists and its search."""

import pytest

import synthetic
from synthetic import HOSTILE_NAMES, call, mark, say
from timelines import Site

LONG = "start " + "filler " * 400 + "needle and the end"
FOCUS = "document.activeElement"


def write_site(directory, *records, **params):
    """Nothing here opens the UI; its address is still one of ours."""
    trace = synthetic.write(directory / "trace", *records)
    return Site(directory / "site", trace, ui_url="../no-ui/", **params).path / "index.html"


def search(page, query):
    page.evaluate("byId('search').select()")
    page.type(query)
    return page.text("#count")


@pytest.fixture(scope="module")
def long_site(tmp_path_factory):
    directory = tmp_path_factory.mktemp("long")
    (directory / "log").write_text("".join(
        f"[{i // 25000}.{i % 25000 * 40:06}] Line {i} (a+b)\n" for i in range(100_000)))
    return write_site(directory, call("main", 0, 4 * 10**9), console=directory / "log",
                      part_duration="50ms")


@pytest.fixture(scope="module")
def small_site(tmp_path_factory):
    def log(time, level, text):
        return mark(time, f"lttng_ust_tracelog:LTTNG_UST_TRACEPOINT_LOGLEVEL_{level}",
                    ("msg", text, "text"))
    return write_site(
        tmp_path_factory.mktemp("small"), synthetic.thread(1, "a thread with a long name"),
        call("main", 0, 10**9, say(1, "indexing 120 shards of the archive"), say(2, LONG),
             log(3, "WARNING", "slow"), log(4, "ERR", "broken"), log(5, "INFO", "fine"),
             log(6, "DEBUG_LINE", "here")))


def test_hostile_text_stays_text(tmp_path, visit):
    evil = "<img src=x onerror=alert(1)></title></script>"
    printable = [name for name in HOSTILE_NAMES if name.isprintable()]
    page = visit(write_site(tmp_path, synthetic.thread(1, evil), *(
        say(i, text) for i, text in enumerate([evil, *printable, "a\nb\a\u202e"]))), height=1000)
    assert page.texts("#lines .text") == [evil, *printable, "a\\nb\\x07\\u202e"]
    search(page, "<img")
    assert page.evaluate("[document.title, byId('labels').firstChild.title, "
                         "document.querySelector('mark').textContent, "
                         "document.querySelectorAll('img, body script').length]") == [
        evil, f"{evil} 1", "<img", 0]


def test_commands_to_a_terminal_leave_nothing_behind(tmp_path, visit):
    texts = ["\x1b[1mbold\x1b(B\x1b[m", "\x1b[38:2::255:0:0mred\x1b[0m",
             "\x1b]8;;file:///a\x1b\\link\x1b]8;;\x1b\\"]
    (tmp_path / "log").write_text("".join(f"[1.0] {text}\n" for text in texts))
    page = visit(write_site(tmp_path, *(say(1, text) for text in texts), console=tmp_path / "log"))
    assert page.texts("#lines .text") == [
        "bold", "red", "link", "[1.0] bold", "[1.0] red", "[1.0] link"]


def test_100000_lines_have_elements_only_for_those_in_view(long_site, visit):
    page = visit(long_site)
    assert page.text("#lines .text").endswith("Line 0 (a+b)")
    page.evaluate("byId('lines').scrollTop = 1e7")
    page.wait("byId('lines').textContent.includes('Line 99999 (a+b)')")
    assert page.evaluate("document.querySelectorAll('*').length") < 400


def test_search_is_plain_text_unless_asked_and_heeds_only_capitals(long_site, visit):
    page = visit(long_site)
    assert search(page, "line 7777 (a+") == "1 of 100,000 lines"
    assert page.text("mark") == "Line 7777 (a+"
    assert search(page, "LINE") == "0 of 100,000 lines"
    page.click("#regex")
    assert search(page, r"line 7+\b") == "5 of 100,000 lines"
    assert search(page, "(") == "not a regular expression"


def test_levels_are_shown_and_can_be_searched_for(small_site, visit):
    page = visit(small_site)
    assert page.texts("#lines .level") == ["", "", "WARNING", "ERROR", "INFO", "DEBUG"]
    for query, found in ("warning", "slow"), ("ERR", "broken"), ("debug", "here"):
        search(page, query)
        assert page.texts("#lines .text") == [found]


@pytest.mark.parametrize("width", [375, 1280])
def test_a_long_lines_end_and_a_match_in_it_can_be_seen(small_site, visit, width):
    page = visit(small_site, width=width)
    page.click("#lines-1 .more")
    assert page.text("#whole") == LONG and page.shows("#whole") and not page.popups()
    search(page, "needle")
    assert page.shows("#lines mark") and page.shows("#whole mark")
    search(page, "indexing")
    assert page.evaluate("byId('whole').hidden")


def test_at_375_pixels_lines_can_be_read_and_controls_are_on_the_screen(small_site, visit):
    page = visit(small_site, width=375, height=667)
    assert all(map(page.shows, ["#search", "#regex", "#count", "#lines .time", "#lines .text"]))
    assert page.evaluate("(text => text.scrollWidth <= text.clientWidth)"
                         "(document.querySelector('#lines .text'))")
    page.evaluate("byId('parts').scrollIntoView()")
    assert page.shows("#parts a")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_the_keyboard_keeps_its_place_in_the_list_of_parts(long_site, visit):
    page = visit(long_site)
    page.evaluate("byId('lines').focus()")
    page.press("Tab")
    assert page.evaluate(f"[{FOCUS}.id, {FOCUS}.getAttribute('aria-activedescendant')]") == [
        "parts", "parts-0"]
    for key, part in ("Tab", 1), ("ArrowDown", 2), ("End", 81):
        page.press(key)
        assert page.evaluate(f"{FOCUS}.getAttribute('href')") == f"parts/{part:06}.pftrace"
    page.evaluate("byId('parts').scrollTop = 0")
    page.wait("byId('parts-0') !== null")
    assert page.evaluate(f"{FOCUS}.id") == "parts"


def test_the_page_lists_what_the_recording_lacks(small_site, tmp_path, visit):
    page = visit(write_site(tmp_path, call("main", 0, 5), synthetic.caveats(9)))
    assert page.shows("#caveats") and page.texts("#caveats li") == [
        "Incomplete: the disk was full", "Filtered: calls under 1us were left out"]
    assert not visit(small_site).shows("#caveats")


def test_an_empty_site_says_so(tmp_path, visit):
    page = visit(write_site(tmp_path, call("main", 0, 1), functions="no such function"))
    assert page.text("#status") == "This trace has no calls or marks."
