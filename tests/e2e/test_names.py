"""Short names: on real C++ code, in each sink, and merged."""

import csv
import gzip
import io
import re
import statistics

import pytest

import synthetic
from harness import (BUILD, build, calls, callstack, need, need_headers, perfetto, run, sink,
                     strict_json)
from outputs import bodies, entries, on_terminal, uftrace
from timelines import Site

# A timeline names a function before it has met the next.
SHORT = ["main", "main::{lambda#1}", "geo::f", "geo::f [double]", 'geo::operator"" _kg',
         "geo::twice", "geo::operator+"]
TWICE = "geo::Mass geo::twice<geo::Mass>(geo::Mass)"


@pytest.fixture(scope="module", params=["g++", "clang++"])
def trace(request, lttng):
    return lttng.record(build(lttng.directory() / "app", "names.cc", compiler=request.param))


def rows(graph, **params):
    return list(csv.DictReader(io.StringIO(sink("report", graph, format="csv", **params).stdout)))


def test_the_tree_and_the_text_agree_on_real_symbols(tmp_path):
    need_headers("stb/stb_image_write.h", "nlohmann/json.hpp")
    json = build(tmp_path / "foreign.o", "-c", "foreign.cc", compiler="g++", flags=())
    library = run(need("g++"), "-print-file-name=libstdc++.a").stdout.strip()
    symbols = {words[2] for words in map(str.split, run("nm", json, library).stdout.splitlines())
               if words[2:] and words[1] in "TtW"}
    found = [line.split("\t") for line in
             run(BUILD / "tests/short-names", input="\n".join(symbols)).stdout.splitlines()]
    assert len(found) > 5000
    assert [row for row in found if row[0] != row[1]] == []
    assert [row for row in found if "operator" not in row[0] and set(row[0]) & set("<(")] == []
    assert statistics.median(len(short) for short, _, full in found if "nlohmann" in full) < 70


def test_short_names_are_the_same_after_the_filter(trace):
    assert [call.name for call in calls(trace, names="short")] == SHORT
    assert [call.name for call in calls([trace, *callstack()], names="short")] == SHORT


@pytest.mark.parametrize("name", ["text", "report"])
def test_auto_is_short_only_on_a_terminal(trace, name):
    shown = on_terminal(name, trace, {"NO_COLOR": "1"})
    assert shown == sink(name, trace, names="short").stdout and TWICE not in shown
    full = sink(name, trace).stdout
    assert TWICE in full and on_terminal(name, trace, {"NO_COLOR": "1"}, names="full") == full


def test_formats_for_programs_are_full_even_on_a_terminal(trace):
    assert TWICE in on_terminal("report", trace, format="json")
    assert TWICE in on_terminal("chrome", trace)


def test_text_shows_a_short_name_as_a_call(trace):
    assert bodies(sink("text", trace, names="short", functions="main::{lambda#1}").stdout) == [
        "main::{lambda#1}() {", "  geo::f();", "} /* main::{lambda#1} */"]


def test_uftrace_and_perfetto_get_short_names(trace, tmp_path):
    sink("uftrace", trace, path=tmp_path / "out", names="short")
    (found,) = entries(uftrace("replay", tmp_path / "out")).values()
    assert [name for name, _ in found] == [name.replace('"', "'") for name in SHORT]
    sink("perfetto", trace, path=tmp_path / "out.pftrace", names="short")
    (found,) = perfetto(tmp_path / "out.pftrace", "select name from slice order by ts, depth")
    assert [row["name"] for row in found] == SHORT


def test_overloads_stay_apart_until_they_are_merged(trace):
    apart = rows(trace, names="short", sort="name")
    assert [row["name"] for row in apart] == sorted(
        "geo::f [int]" if name == "geo::f" else name for name in SHORT)
    assert "merge-names adds them up" in sink("report", trace, names="short").stdout
    (merged,) = [row for row in rows(trace, merge_names=True) if row["name"] == "geo::f"]
    assert merged["calls"] == "2"
    totals = [int(row["total"]) for row in apart if row["name"].startswith("geo::f [")]
    assert int(merged["total"]) == sum(totals)


def test_selection_comes_before_merging(trace):
    assert [(row["name"], row["calls"]) for row in
            rows(trace, merge_names=True, functions="geo::f(double)")] == [("geo::f", "1")]


def test_a_report_with_short_names_is_still_a_baseline(trace, tmp_path):
    sink("report", trace, format="json", names="short", path=tmp_path / "old.json")
    found = strict_json(sink("report", trace, format="json", baseline=tmp_path / "old.json").stdout)
    assert [row["baseline"]["total"] for row in found["functions"]] == [
        row["total"] for row in found["functions"]]


TWINS = {
    "int total<int>(Cart const&)": "total [int]",
    "double total<double>(Cart const&)": "total [double]",
    "std::__cxx11::list<char>::begin()": "std::list::begin [char]",
    "std::__cxx11::list<char>::begin() const": "std::list::begin [char, const]",
    "std::__cxx11::list<shop::Item*>::begin()": "std::list::begin [Item*]",
    "void pack<int>()": "pack",
    "void pack<int, char>()": "pack [char]",
    "draw(flat::Box)": "draw [Box]",
    "draw(solid::Box)": "draw [Box, no. 2]",
    "open": "open",
    "open(int)": "open [int]",
}


@pytest.mark.parametrize("order", [1, -1])
def test_a_hint_tells_twins_apart_in_every_view(order, tmp_path):
    trace = synthetic.write(tmp_path / "trace", *(
        synthetic.call(name, 10 * i, 10 * i + 9) for i, name in enumerate([*TWINS][::order])))
    report = strict_json(sink("report", trace, names="short", format="json").stdout)
    assert {row["full_name"]: row["name"] for row in report["functions"]} == TWINS

    def column(name, pattern, **params):
        return sorted(re.findall(pattern, sink(name, trace, **params).stdout, re.M))
    hinted = sorted(TWINS.values())
    assert column("tree", r" 1  (.*)", names="short") == hinted
    assert column("calls", r',0,"(.*)",function', names="short") == hinted
    assert column("flamegraph", r"(.*) 9$", names="short", format="folded") == hinted
    assert sorted(re.sub("</?tspan>", "", label) for label in column(
        "flamegraph", r'<text x="4" y="13"[^>]*>(?!all<)(.*)</text>')) == hinted
    sink("pprof", trace, names="short", path=tmp_path / "profile")
    strings = gzip.decompress((tmp_path / "profile").read_bytes())
    assert [name for name in hinted if bytes([len(name)]) + name.encode() not in strings] == []
    assert sorted(one.name for one in Site(tmp_path / "site", trace).imported(0).calls) == hinted
    assert len({call.name for call in calls(trace, names="short")}) == len(TWINS)


def test_many_twins_stay_apart(tmp_path):
    names = [f"void get<{i % 3}, {i % 5}, {i % 7}, {i}>()" for i in range(300)]
    trace = synthetic.write(tmp_path / "trace", *(
        synthetic.call(name, 10 * i, 10 * i + 9) for i, name in enumerate(names)))
    assert len({row["name"] for row in rows(trace, names="short")}) == len(names)
    assert len({call.name for call in calls(trace, names="short")}) == len(names)
