"""sink.stacktrace.browse, in a real terminal."""

import os
import random
import signal

import pytest

import synthetic
from command import COMMAND, command
from harness import babeltrace_command, build, component
from synthetic import call, gap, mark, sample, thread
from terminal import Terminal
from timelines import stormy


@pytest.fixture
def terminal(tmp_path):
    opened = Terminal(tmp_path)
    yield opened
    opened.close()


def browse(terminal, trace, *flags, **shell):
    terminal.start(COMMAND, "browse", trace, *flags, **shell)
    terminal.wait_for("1 Tree", "q quit")
    return terminal


def quit_cleanly(terminal):
    terminal.press("q")
    terminal.wait_for("status 0", without=["1 Tree"])


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    def read(start, end, path):
        return call("read", start, end, args=[("path", path, "text")],
                    results=[("retval", "7", "integer")])
    return synthetic.write(
        tmp_path_factory.mktemp("browse") / "trace", thread(1, "app"), thread(2, "worker"),
        call("main", 0, 100000,
             call("parse", 1000, 50000, read(2000, 40000, "/slow"), mark(45000, "parsed")),
             call("run", 50000, 52000, read(50200, 50700, "/quick"),
                  call("tiny", 51000, 51010, call("needle", 51001, 51002)))),
        call("parse", 0, 20000, read(5000, 15000, "/other"), tid=2))


@pytest.fixture
def browser(terminal, trace):
    yield browse(terminal, trace)
    quit_cleanly(terminal)


def test_the_tree_starts_with_its_large_rows_open(browser):
    browser.wait_for("Share *Total Self Calls Function "
                     "83.33% 100.000 us 49.000 us 1 - main "
                     "40.83% 49.000 us 11.000 us 1 - parse "
                     "31.67% 38.000 us 38.000 us 1 read "
                     "1.67% 2.000 us 1.490 us 1 + run "
                     "16.67% 20.000 us 10.000 us 1 - parse")


def test_folding(browser):
    browser.press("Enter")
    browser.wait_for("+ main", without=["run"])
    browser.press("E")
    browser.wait_for("- run", "- tiny", "needle")
    browser.press("Down", "Right", "Left", "Left")
    browser.wait_for_selection("49.000 us 11.000 us 1 + parse")
    browser.press("C")
    browser.wait_for("+ main", "+ parse", without=["1 read"])
    browser.wait_for_selection("+ main")


def test_search_opens_folded_rows_and_goes_round(browser):
    browser.press("/", "NEEDLX", "BSpace", "E", "Enter")
    browser.wait_for("Nothing matches")
    browser.press("/", "needle", "Enter")
    browser.wait_for_selection("1 needle")
    browser.press("/", "read", "Enter")
    browser.wait_for_selection("10.000 us 1 read")
    browser.press("n")
    browser.wait_for_selection("38.000 us 1 read")
    browser.press("N", "N")
    browser.wait_for_selection("0.500 us 1 read")


def test_the_table_sorts_and_leads_to_callers_and_callees(browser):
    browser.press("3", "s", "s")
    browser.wait_for("*Calls Slowest Function 40.42% 48.500 us 48.500 us 3 38.000 us read "
                     "57.50% 69.000 us 21.000 us 2 49.000 us parse")
    browser.press("Down", "Enter")
    browser.wait_for("Callers 57.50% 69.000 us 2 - parse 40.83% 49.000 us 1 main "
                     "Callees 57.50% 69.000 us 21.000 us 2 - parse "
                     "40.00% 48.000 us 48.000 us 2 read")
    browser.press("Escape")
    browser.wait_for("Slowest", without=["Callees"])
    browser.press("2", "Down", "Right")
    browser.wait_for("48.500 us 3 - read 40.00% 48.000 us 2 + parse 0.42% 0.500 us 1 + run")


def test_one_key_goes_to_the_slowest_call(browser):
    browser.press("End", "m")
    browser.wait_for("| app (1) Slowest call read lasted 38.000 us (self 38.000 us), "
                     'from 0.000002000s Arguments path="/slow" Result 7',
                     'Stack 38.000 us read(path="/slow") 49.000 us parse 100.000 us main')
    browser.press("Enter")
    browser.wait_for_selection('0.000002000s 38.000 us 38.000 us read(path="/slow") = 7')


def test_the_thread_filter_holds_for_every_view(browser):
    browser.press("t", "/", "worker", "Enter", "Enter")
    browser.wait_for("| worker (2)", "100.00% 20.000 us 10.000 us 1 - parse", without=["main"])
    browser.press("Down", "m")
    browser.wait_for("lasted 10.000 us", "/other")
    browser.press("4")
    browser.wait_for("Start Duration", "/other", without=["/slow"])
    browser.press("t", "Home", "Enter", "1")
    browser.wait_for("All threads", "- main")


def test_calls_in_time_order(browser):
    browser.press("4")
    browser.wait_for("0.000001000s 49.000 us 11.000 us - parse 0.000002000s", "0.000045000s parsed")
    browser.press("Down", "Enter", "Down")
    browser.wait_for("+ parse 0.000050000s", without=["/slow"])
    browser.press("Up")
    browser.wait_for_selection("+ parse")
    browser.press("C", "/", "quick", "Enter")
    browser.wait_for_selection('read(path="/quick") = 7')
    browser.wait_for("+ parse", "- run", "+ tiny")
    browser.press("u", "d")
    browser.wait_for("Details run lasted 2.000 us")


def test_a_long_lossy_thread_is_the_same_from_either_end(terminal, tmp_path):
    """It is long enough for the store's file and index."""
    many = (call("f", 20 + 100 * i, 50 + 100 * i + (i == 3000) * 40) for i in range(6000))
    trace = synthetic.write(
        tmp_path / "trace",
        call("outer", None, 10**6, call("first", 5, 6), call("loop", 10, 900000, *many)),
        gap(2 * 10**6), call("last", 3 * 10**6, None))
    browse(terminal, trace).press("4")
    terminal.wait_for("[I: 1 of", "- outer [inferred to seen]", "899.990 us 719.950 us - loop")
    terminal.press("End")
    terminal.wait_for("0.000599915s 0.030 us 0.030 us f", "gap: records were lost",
                      "~0.000 us ~0.000 us last [seen to cut]")
    terminal.press("Up", "Up", "m")
    terminal.wait_for("lasted 0.070 us (self 0.070 us), from 0.000300015s", "899.990 us loop")
    terminal.press("Enter", "u", "Enter", "End", "Up", "Up")
    terminal.wait_for_selection("+ loop")
    quit_cleanly(terminal)


def test_a_slow_call_shows_its_waits_and_its_waker(terminal, tmp_path):
    trace = synthetic.write(
        tmp_path / "trace", thread(2, "db"), synthetic.state(0, "running"),
        synthetic.state(0, "running", tid=2), call("main", 0, 9000, call("query", 1000, 8000)),
        synthetic.blocked(500, 900), synthetic.blocked(2000, 7000, waker=2),
        call("serve", 0, 9000, call("commit", 1500, 7500), tid=2))
    browse(terminal, trace).press("/", "query", "Enter", "m")
    terminal.wait_for("Waits running 2.000 us, blocked 5.000 us, pre-empted 0.000 us "
                      "5.000 us blocked, woken by db (2) db (2) was in commit < serve Stack")
    terminal.press("/", "was in", "Enter", "Enter")
    terminal.wait_for_selection("6.000 us 6.000 us commit")
    quit_cleanly(terminal)


def test_samples(terminal, tmp_path):
    trace = synthetic.write(tmp_path / "trace", sample(0, "main;work", count=3), sample(9, "main"))
    browse(terminal, trace).wait_for("| samples", "100.00% 4 1 - main 75.00% 3 3 work")
    terminal.press("m")
    terminal.wait_for("Samples do not time calls")
    terminal.press("4", "Enter")
    terminal.wait_for("Sampled stack work main")
    quit_cleanly(terminal)


def test_a_real_cpp_program_has_short_names_and_source(terminal, lttng):
    trace = lttng.record(build(lttng.directory() / "names", "names.cc", compiler="g++"))
    browse(terminal, trace).press("3", "/", "twice", "Enter")
    terminal.wait_for_selection(" geo::twice")
    terminal.wait_for("names.cc:28 geo::twice geo::Mass geo::twice<geo::Mass>(geo::Mass)")
    terminal.press("a")
    terminal.wait_for_selection("28 template <typename T> T twice(T x)")
    quit_cleanly(terminal)


def test_caveats_and_hostile_names(terminal, tmp_path):
    trace = synthetic.write(tmp_path / "trace", synthetic.hostile(), synthetic.caveats(999),
                            call("pipe", 1000, 2000, file=str(tmp_path / "fifo"), line=1))
    os.mkfifo(tmp_path / "fifo")
    browse(terminal, trace).wait_for("[I: 1 of 2] Incomplete: the disk was full", r"\x1b[31mred")
    terminal.press("a", "End")
    terminal.wait_for("日本語")
    terminal.press("I")
    terminal.wait_for("Filtered: calls under 1us were left out")
    quit_cleanly(terminal)


def test_it_follows_a_resize(browser):
    for width, height in (120, 40), (8, 3), (80, 24):
        browser.tmux("resize-window", "-x", width, "-y", height)
        browser.wait_until(lambda: height < 5 or browser.lines()[height - 1].startswith("? help"))
        browser.press("Down")
    browser.press("?")
    browser.wait_for("The callers and callees of this function", "Quit; this help")


@pytest.mark.parametrize("ending", ["q", "C-c", "SIGTERM"])
def test_it_restores_the_terminal(ending, terminal, trace, tmp_path):
    terminal.start("sh", "-c", 'echo $$ >pid; exec "$@"', "sh", COMMAND, "browse", trace,
                   before="echo earlier; stty -g >before;", after="; stty -g >after")
    terminal.wait_for("1 Tree", without=["earlier"])
    if ending == "SIGTERM":
        os.kill(int((tmp_path / "pid").read_text()), signal.SIGTERM)
    else:
        terminal.press(ending)
    terminal.wait_for("earlier", "status 0", without=["1 Tree"])
    assert (tmp_path / "before").read_text() == (tmp_path / "after").read_text()
    assert terminal.tmux("display", "-p", "#{cursor_flag} #{alternate_on}") == "1 0\n"


def test_it_is_a_sink_and_leaves_standard_input_to_the_trace(terminal, tmp_path):
    (tmp_path / "stacks").write_text("main;piped 5\n")
    graph = babeltrace_command(*component("source", "folded", inputs="-"),
                               *component("sink", "browse"))
    # ncurses keeps caches for good, which would look like leaks once it is unloaded.
    terminal.start("env", f"LD_PRELOAD={terminal.preload} libncursesw.so.6", *graph,
                   before="cat stacks |")
    terminal.wait_for("5 5 piped")
    quit_cleanly(terminal)


@pytest.mark.parametrize("flags", [(), ("--hide", "*")])
def test_random_keys_break_nothing(flags, terminal, tmp_path):
    trace = synthetic.write(tmp_path / "trace", stormy(seed=1, n_threads=4), mark(50, "m"),
                            synthetic.nested(["deep"] * 100), sample(7, "x;y", tid=9))
    keys = [*"1234gmadtsnN+ecECuI?", "Tab", "BSpace", "Home", "End", "NPage", "PPage",
            *3 * ["Enter", "Up", "Down", "Left", "Right"]]
    browse(terminal, trace, *flags).press("/", "a", "Enter")
    for chunk in range(4):
        terminal.tmux("send-keys", "--", *random.Random(chunk).choices(keys, k=300))
    quit_cleanly(terminal)


def test_without_a_terminal_it_names_the_alternatives(trace):
    result = command("browse", trace, check=False)
    assert result.returncode and "needs a terminal" in result.stderr and "`tree`" in result.stderr


def test_an_unknown_terminal_is_named(terminal, trace):
    terminal.start(COMMAND, "browse", trace, before="TERM=dumb")
    terminal.wait_for("cannot draw on a terminal of the type `dumb`", "status 1")


def test_a_search_opens_a_deep_stack_and_nothing_else(terminal, tmp_path):
    """It is deep enough for the store to read its saved frames in several groups."""
    depth = 3000
    trace = synthetic.write(tmp_path / "trace", synthetic.nested(["top", *["f"] * depth, "needle"]),
                            call("later", 10000, 10010, call("hidden", 10001, 10002)))
    browse(terminal, trace).press("4", "C", "End", "/", "needle", "Enter")
    terminal.wait_for_selection("needle")
    terminal.wait_for("- f", "+ later", without=["hidden"])
    terminal.press("d")
    terminal.wait_for("Stack 0.001 us needle 0.003 us f 0.005 us f")
    terminal.press("Escape")
    terminal.wait_for_selection("needle")
    terminal.press("C")
    terminal.wait_for_selection("+ top")
    quit_cleanly(terminal)


def test_twins_are_told_apart_but_found_by_their_name_alone(terminal, tmp_path):
    trace = synthetic.write(tmp_path / "trace", call("int sum<int>()", 0, 50),
                            call("long sum<long>()", 60, 70), call("along", 80, 81))
    for view in "14":
        browse(terminal, trace).press(view, "/", "long", "Enter")
        terminal.wait_for("sum [int]", "sum [long]")
        terminal.wait_for_selection("along")
        quit_cleanly(terminal)


def test_a_long_name_shows_its_end_and_leaves_room_for_the_figures(terminal, tmp_path):
    name = f"void library::detail::input::parser<{'Argument, ' * 300}Last>::parse_value<int>()"
    browse(terminal, synthetic.write(tmp_path / "trace", call(name, 0, 50))).press("3")
    terminal.wait_for_selection("0.050 us ..parser::parse_value")
    terminal.wait_for("library::detail::input::parser::parse_value void library::detail")
    terminal.press("m")
    terminal.wait_for("Slowest call library::detail::input::parser::parse_value lasted 0.050 us",
                      "Full name void library")
    terminal.press("End")
    terminal.wait_for_selection("Last>::parse_value<int>()")
    quit_cleanly(terminal)
