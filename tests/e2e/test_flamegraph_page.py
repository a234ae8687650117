"""The flame graph's SVG in real browsers."""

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


@pytest.mark.parametrize("query, marked, verdict", [
    ("next", 2, "Matched 20.00%"),
    ("^(run|next)$", 3, "Matched 60.00%"),
    ("operator(", 1, "Matched 10.00%"),
    ("absent", 0, "No match"),
])
def test_search_marks_frames_and_counts_nested_ones_once(show, program, query, marked, verdict):
    page = show(program)
    page.press("/")
    page.type(query)
    assert page.text("#matched") == verdict
    assert page.evaluate("document.querySelectorAll('.match').length") == marked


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
