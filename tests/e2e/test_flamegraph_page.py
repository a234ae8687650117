"""The flame graph's SVG in real browsers."""

import json
import urllib.parse

import pytest

import synthetic
from harness import sink
from synthetic import HOSTILE_NAMES, call, write
from test_flamegraph import PROGRAM


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return write(tmp_path_factory.mktemp("program"), PROGRAM)


@pytest.fixture
def show(visit, tmp_path_factory):
    def open_page(trace, width=1280, **params):
        path = tmp_path_factory.mktemp("picture") / "flame.svg"
        sink("flamegraph", trace, path=path, **params)
        return visit(path, width=width)
    return open_page


def widths(page):
    """The frames on the screen, and their widths in percent."""
    return page.evaluate("""Array.from(document.querySelectorAll(".frame rect"), rect => [
        rect.nextSibling.textContent, Math.round(rect.getBoundingClientRect().width / 12.544)
    ]).filter(([, width]) => width)""")


@pytest.mark.parametrize("inverted, frame, zoomed", [
    (False, "2 300 500", [["all", 100], ["main", 100], ["run", 100], ["next", 20],
                          ["operator()", 20]]),
    (True, "1 200 200", [["all", 100], ["next", 100], ["parse", 50], ["main", 50], ["run", 50],
                         ["main", 50]]),
], ids=["upright", "inverted"])
def test_a_click_zooms_and_escape_zooms_out(show, program, inverted, frame, zoomed):
    page = show(program, inverted=inverted)
    before = widths(page)
    page.click(f"[data-span='{frame}'] rect")
    assert widths(page) == zoomed
    page.press("Escape")
    assert widths(page) == before != zoomed


def test_zoom_reveals_frames_too_narrow_for_the_whole_picture(show, tmp_path):
    page = show(write(tmp_path, call("a", 0, 10**6, call("b", 0, 10**4, call("c", 0, 100)))))
    assert [name for name, _ in widths(page)] == ["all", "a", "b"]
    page.click("[data-span='2 0 10000'] rect")
    assert widths(page)[-1] == ["c", 1]
    assert page.evaluate("document.querySelector('[data-span^=\"3 \"]').getBoundingClientRect().y"
                         ) >= 64


def test_a_tall_graph_opens_at_its_root_with_the_search_box_in_sight(show, tmp_path):
    page = show(write(tmp_path, synthetic.nested(["f"] * 100)))
    assert page.wait("""scrollY > 1000 && [".frame", "#search"].every(selector => {
        const box = document.querySelector(selector).getBoundingClientRect();
        return box.top >= 0 && box.bottom <= innerHeight;
    })""")


def search(page, query):
    page.evaluate("(box => (box.focus(), box.select()))(document.getElementById('search'))")
    page.type(query)
    return page.text("#matched")


def test_search_is_plain_text_unless_asked_and_counts_nested_frames_once(show, program):
    page = show(program)
    page.press("/")
    assert page.evaluate("document.activeElement.id") == "search"
    assert search(page, "NEXT") == "Matched 20.00% of all"
    assert search(page, "operator(") == "Matched 10.00% of all"
    assert search(page, "^(run|next)$") == "No match"
    page.click("#regex")
    assert page.text("#matched") == "Matched 60.00% of all"
    assert page.texts(".match text") == ["next", "run", "next"]
    assert search(page, "(") == "Not a regular expression"


def test_a_search_in_a_zoom_finds_callers_and_says_what_its_shares_are_of(show, program):
    page = show(program)
    page.click("[data-span='3 300 100'] rect")
    assert search(page, "run") == "Matched 100.00% of this zoom, 50.00% of all"
    assert page.texts(".match.outer text") == ["run"]
    assert search(page, "parse") == "Matched 0.00% of this zoom, 30.00% of all"


def test_a_share_owns_up_to_frames_that_were_left_out(show, program):
    assert search(show(program, max_frames=4), "next") == "Matched at least 10.00% of all"


TYPES = "std::map<" + "std::vector<Parser>, " * 200 + "int>"
SCOPE = "library::json_lib_v3_11_2::detail::input::lexer"


@pytest.fixture(scope="module")
def cxx(tmp_path_factory):
    return write(tmp_path_factory.mktemp("cxx"), call(
        "main", 0, 1000, call(f"{TYPES} {SCOPE}<{TYPES}>::scan_string<int>({TYPES})", 0, 150),
        call("Less::operator()(Parser const&) const", 200, 300),
        call("main::{lambda(int)#1}::operator()(int) const", 300, 350),
        call("Text::operator[](int)", 400, 500), call("Parser::run()", 500, 800)))


def test_a_frame_shows_its_functions_own_name_and_a_hover_its_figures(show, cxx):
    page = show(cxx)
    frame = "[data-span$=' 150']"
    assert page.text(f"{frame} text") == f"{SCOPE}::scan_string"
    box, label, scope = (page.box(f"{frame} {part}") for part in ("rect", "text", "tspan"))
    assert box["left"] < scope["right"] < label["right"] <= box["right"]
    page.hover(f"{frame} rect")
    assert page.text("#figures") == "0.150 us (15.00%), self 0.150 us" and page.shows("#figures")
    page.resize(375, 667)
    page.wait("innerWidth == 375 && document.getElementById('bar').offsetHeight == "
              "document.querySelector('foreignObject').height.baseVal.value")
    page.hover(f"{frame} rect")
    assert all(map(page.shows, ["#figures", "#search", "#regex", "#types"]))


def test_search_agrees_with_the_report_and_leaves_types_out_unless_asked(show, cxx):
    rows = json.loads(sink("report", cxx, format="json", focus="*operator()").stdout)["functions"]
    assert sum(row["total"] for row in rows) == 150
    page = show(cxx)
    assert search(page, "operator()") == "Matched 15.00% of all"
    assert search(page, "Parser") == "Matched 30.00% of all"
    assert search(page, "vector") == "No match, except in types"
    page.click("#types")
    assert page.text("#matched") == "Matched 15.00% of all"


def test_a_long_name_is_written_once_and_known_in_every_frame(show, tmp_path):
    name = f"void Box<{TYPES}>::fill()"
    trace = write(tmp_path / "trace", call("a", 0, 300, call(name, 0, 200)),
                  call("b", 300, 500, call(name, 300, 400)),
                  call("void Box<char>::fill()", 500, 1000))
    assert sink("flamegraph", trace).stdout.count("std::map") == 1
    page = show(trace)
    page.click("#types")
    assert search(page, "Parser") == "Matched 30.00% of all"
    frame = "[data-span$=' 100']"
    page.hover(f"{frame} rect")
    assert page.text("#details") == f"full name: {name}"
    assert page.text(f"{frame} text") == "Box::fill [map]"
    assert page.evaluate(f'document.querySelector("{frame} text").style.cssText') == (
        "--scope: 5; --own: 4;")


def test_a_relative_source_url_starts_at_the_picture(show, program):
    page = show(program, source_url="../code/{file}#L{line}")
    page.click("[data-span='2 0 300'] rect")
    assert page.evaluate("document.getElementById('source').href") == urllib.parse.urljoin(
        page.evaluate("location.href"), "../code/src/parse.c#L12")


def test_a_click_on_a_linked_frame_zooms_and_offers_the_source(show, program):
    page = show(program, source_url="https://code.test/{file}#L{line}")
    page.click("[data-span='2 0 300'] rect")
    assert ["parse", 100] in widths(page)
    assert page.evaluate("document.getElementById('source').href") == (
        "https://code.test/src/parse.c#L12")


def test_hostile_names_stay_text_in_the_browser(show, tmp_path):
    page = show(write(tmp_path, synthetic.hostile()), per_thread=True, title=HOSTILE_NAMES[1])
    shown = [name for name, _ in widths(page)]
    assert len(shown) == len(HOSTILE_NAMES) + 2
    assert {name for name in HOSTILE_NAMES if name.isprintable()} < set(shown)
    assert "\\x1b[31mred\\x07" in shown and page.text("#title") == HOSTILE_NAMES[1]
    page.hover("[data-span^='1 '] rect")
    assert page.text("#status").startswith(HOSTILE_NAMES[0])
    assert page.evaluate("document.querySelectorAll('script').length") == 1
