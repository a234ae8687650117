"""Running, blocked and pre-empted time in each output, and `explain`."""

import random

import pytest

import synthetic
from command import command
from harness import (TIMEOUT_S, babeltrace, build, callstack, chrome_calls, message, perfetto,
                     sink, strict_json)
from outputs import bodies
from synthetic import blocked, call, lock_wait, state

STATES = ("running", "blocked", "preempted")
MS = 1_000_000
WORK_NS = 50 * MS


def report(*args, run=command):
    rows = strict_json(run("report", "--format", "json", *args).stdout)["functions"]
    return {row["name"]: row for row in rows}


def explain(trace, name="query", run=command):
    return strict_json(run("explain", trace, "--call", name, "--format", "json").stdout)["calls"]


def outline(account):
    """[(state, stack, duration, the waker's outline)]"""
    return [(part["state"], " ".join(part["stack"]), part["duration"],
             part.get("waker") and outline(part["waker"])) for part in account["parts"]]


@pytest.fixture
def chain(tmp_path):
    """query waits for thread 2, which waits for thread 3, which is pre-empted for a while."""
    return synthetic.write(
        tmp_path / "chain", *(state(0, "running", tid) for tid in (1, 2, 3)),
        blocked(20 * MS, 330 * MS, waker=2), blocked(20 * MS, 320 * MS, tid=2, waker=3),
        call("main", 0, 400 * MS, call("query", 10 * MS, 330 * MS, call("parse", 10 * MS, 18 * MS),
                                       args=[("id", "7", "integer")])),
        call("middle", 0, 350 * MS, call("fetch", 15 * MS, 325 * MS), tid=2),
        call("holder", 0, 350 * MS, call("rebuild", 0, 340 * MS), tid=3),
        state(100 * MS, "preempted", 3), state(200 * MS, "running", 3))


def test_explain_follows_a_wait_through_two_threads(chain):
    (query,) = explain(chain)
    assert (query["args"], query["duration"], query["running"]) == ({"id": 7}, 320 * MS, 10 * MS)
    assert outline(query) == [
        ("blocked", "query", 310 * MS, [
            ("blocked", "middle fetch", 300 * MS, [
                ("running", "holder rebuild", 200 * MS, None),
                ("preempted", "holder rebuild", 100 * MS, None)]),
            ("running", "middle", 5 * MS, None), ("running", "middle fetch", 5 * MS, None)]),
        ("running", "query parse", 8 * MS, None)]


def test_explain_as_text(chain):
    text = sink("explain", chain, call=["q*"]).stdout
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert lines[:5] == ["query(id=7) took 320.000 ms in thread 1, from 0.010000000s",
                         "running 10.000 ms, blocked 310.000 ms",
                         "310.000 ms blocked, woken by thread 2, in query",
                         "Meanwhile, thread 2:",
                         "300.000 ms blocked, woken by thread 3, in middle > fetch"]


def test_explain_writes_seconds_as_a_sentence_does(tmp_path):
    trace = synthetic.write(tmp_path / "t", call("f", 0, 3000 * MS))
    assert command("explain", trace).stdout.startswith("f took 3.000 s in thread 1")


def test_explain_takes_the_slowest_calls_and_says_what_it_does_not_know(tmp_path):
    trace = synthetic.write(tmp_path / "t", synthetic.calls_lasting("f", [5, 9, 1, 7, 3]))
    assert [found["duration"] for found in explain(trace, "f")] == [9, 7, 5]
    result = command("explain", trace, "--call", "f")
    assert "slowest 3 of 5 calls" in result.stdout and "record with --waits" in result.stderr
    assert "matches no function" in message(command("explain", trace, "--call", "g", check=False))


def test_explain_tells_apart_calls_of_a_function_that_begin_at_once(tmp_path):
    def f(n, end, *inner):
        return call("f", 10, end, *inner, args=[("n", str(n), "integer")])
    trace = synthetic.write(tmp_path / "t", f(0, 10), f(1, 100, f(2, 100, f(3, 70))),
                            call("learnt_late", None, 200))
    assert [(found["args"]["n"], outline(found)[0][1]) for found in explain(trace, "f")] == [
        (2, "f f"), (1, "f f f"), (3, "f")]


@pytest.mark.parametrize("option", [("--threads", "1"), ("--functions", "query")])
def test_explain_blames_the_selection_for_a_waker_that_it_left_out(chain, option):
    text = command("explain", chain, "--call", "query", *option).stdout
    assert "310.000 ms  of which the selection shows nothing" in text


@pytest.fixture
def sampled(tmp_path):
    """query is pre-empted, waits in a lock that tells its stack, and then in an unknown place.
    Thread 2's samples go on meanwhile."""
    def at(*times, stack="main;query;work", **more):
        return [record for time in times
                for record in synthetic.sample(time * MS, stack, period=MS, **more)]
    return synthetic.write(
        tmp_path / "sampled", state(0, "running"), state(0, "running", 2),
        at(1, 2), state(3 * MS, "preempted"), state(13 * MS, "running"), at(13),
        at(14, stack="main;query;lock", event="stacktrace:wait"),
        lock_wait("mutex", 14 * MS, 54 * MS + 1, waker=2, released=54 * MS),
        state(14 * MS + 1, "blocked"), state(54 * MS, "running"), at(55),
        blocked(56 * MS, 76 * MS), at(77, stack="main;tidy"),
        at(*range(80), stack="holder", tid=2))


def waiting(trace, *options, run=command):
    lines = run("flamegraph", trace, "--format", "folded", "--weight", "waiting", *options).stdout
    return {stack: int(weight) for stack, weight in
            (line.rsplit(" ", 1) for line in lines.splitlines())}


def in_ms(weights):
    return {stack: round(weight / MS) for stack, weight in weights.items()}


def test_a_sampled_call_lasts_through_the_waits_whose_place_is_known(sampled):
    (query,) = explain(sampled)
    assert query["duration"] == 55 * MS
    assert outline(query)[:2] == [
        ("blocked", "query lock", 40 * MS - 1, [("running", "holder", 40 * MS - 1, None)]),
        ("preempted", "query work", 10 * MS, None)]
    assert "ends at any wait whose stack was not recorded" in command("explain", sampled).stderr


def test_the_stack_of_a_wait_weighs_as_waiting_and_is_no_sample(sampled, tmp_path):
    expected = {"main;query;work": 10, "main;query;lock": 40, "[incomplete stack]": 20}
    assert in_ms(waiting(sampled)) == expected
    assert "Calls" not in command("tree", sampled, "--weight", "waiting").stdout
    assert "lock" not in command("flamegraph", sampled, "--format", "folded").stdout
    babeltrace(sampled, *callstack(), "-o", "ctf", "-w", tmp_path / "saved", timeout=TIMEOUT_S)
    assert in_ms(waiting(tmp_path / "saved")) == expected


def test_selection_applies_to_the_stack_of_a_wait(sampled):
    assert in_ms(waiting(sampled, "--functions", "lock")) == {"lock": 40}
    assert in_ms(waiting(sampled, "--begin", "24ms", "--end", "50ms", "--hide", "query")) == {
        "main;lock": 26}
    long = command("chrome", sampled, "--min-duration", "20ms", "--threads", 1).stdout
    assert [found.name for found in chrome_calls(long)] == ["main", "query", "lock"]


@pytest.mark.parametrize("options", [(), ("--group",)])
def test_text_shows_the_stack_of_a_sampled_threads_wait(sampled, options):
    text = command("text", sampled, "--threads", 1, *options).stdout
    lines = [line.strip() for line in bodies(text)]
    at = lines.index("/* blocked on a mutex held by thread 2 */")
    assert lines[at + 1:at + 4] == ["#0 lock", "#1 query", "#2 main"]


def test_a_sample_elsewhere_ends_a_waiting_call_that_never_returned(tmp_path):
    trace = synthetic.write(
        tmp_path / "t", state(0, "running"),
        synthetic.sample(MS, "main;read", event="stacktrace:wait"), blocked(2 * MS, 5 * MS),
        synthetic.sample(6 * MS, "main;recover", period=MS), blocked(7 * MS, 9 * MS))
    assert in_ms(waiting(trace)) == {"main;read": 3, "[incomplete stack]": 2}


def test_threads_that_name_each_other_as_wakers_end_the_chain(tmp_path):
    trace = synthetic.write(tmp_path / "t", call("query", 0, 100 * MS),
                            blocked(MS, 99 * MS, waker=2), blocked(MS, 99 * MS, tid=2, waker=1))
    assert explain(trace)[0]["blocked"] == 98 * MS


@pytest.mark.parametrize("cause, released, expected", [
    ("mutex", 80, ["blocked on a mutex", "blocked on a mutex held by thread 2"]),
    ("mutex", 91, ["blocked on a mutex", "blocked on a mutex held by thread 2"]),
    ("condition", 30, ["blocked on a condition signalled by thread 2", "blocked on a mutex"])])
def test_a_release_ends_only_one_of_the_blocks_of_a_wait(tmp_path, cause, released, expected):
    trace = synthetic.write(
        tmp_path / "t", state(0, "running"), call("query", 0, 100 * MS),
        lock_wait(cause, 9 * MS, 92 * MS, waker=2, released=released * MS),
        blocked(10 * MS, 40 * MS), blocked(41 * MS, 90 * MS))
    lines = [line.strip(" /*") for line in bodies(sink("text", trace).stdout)]
    assert lines[1:-1] == expected


def test_a_thread_that_dies_in_a_wait_does_not_wait_on(tmp_path):
    """As a pool's idle threads do when main() returns."""
    trace = synthetic.write(
        tmp_path / "t", state(0, "running"), call("idle", 0, None), lock_wait("condition", MS),
        blocked(2 * MS, 9 * MS), state(10 * MS, "unknown"), call("other", 0, 500 * MS, tid=2))
    idle = report(trace)["idle"]
    assert (idle["total"], idle["running"], idle["blocked"]) == (10 * MS, 3 * MS, 7 * MS)


def test_the_report_has_total_and_self_time_in_each_state(chain):
    rows = report(chain)
    assert [rows["main"][key] // MS for key in STATES] == [90, 310, 0]
    assert [rows["main"][f"self_{key}"] // MS for key in STATES] == [80, 0, 0]
    assert [rows["rebuild"][key] // MS for key in STATES] == [240, 0, 100]
    assert set(list(report(chain, "--sort", "preempted"))[:2]) == {"holder", "rebuild"}


@pytest.mark.parametrize("limit, passes", [("11ms", True), ("9ms", False)])
def test_a_budget_of_running_time(chain, limit, passes):
    result = sink("report", chain, check=False, budgets=[{"function": "query", "running": limit}])
    assert (result.returncode == 0) == passes


def test_a_budget_of_running_time_fails_where_states_are_unknown(tmp_path):
    trace = synthetic.write(tmp_path / "t", call("query", 0, 100))
    assert sink("report", trace, check=False,
                budgets=[{"function": "query", "running": "1s"}]).returncode


@pytest.mark.parametrize("weight, expected", [
    ("running", {"main": 80, "main;query": 2, "main;query;parse": 8, "middle": 40,
                 "middle;fetch": 10, "holder": 10, "holder;rebuild": 240}),
    ("waiting", {"main;query": 310, "middle;fetch": 300, "holder;rebuild": 100})])
def test_flame_graph_weights(chain, weight, expected):
    lines = sink("flamegraph", chain, format="folded", weight=weight).stdout.splitlines()
    assert {line.split()[0]: int(line.split()[1]) // MS for line in lines} == expected


@pytest.mark.parametrize("option", [("--functions", "absent"), ("--cpus", "7")])
def test_an_empty_selection_is_not_blamed_on_the_recording(chain, option):
    result = command("flamegraph", chain, "--format", "folded", "--weight", "running", *option)
    assert "the selection matches nothing" in result.stderr and "--waits" not in result.stderr


def test_text_shows_a_wait_inside_its_call(chain):
    lines = [line.strip() for line in bodies(sink("text", chain, threads=["1"]).stdout)]
    assert lines[-3:] == ["/* blocked, woken by thread 2 */", "} /* query */", "} /* main */"]


@pytest.mark.parametrize("name", ["chrome", "perfetto"])
def test_perfetto_shows_states_and_an_arrow_from_each_waker(chain, tmp_path, name):
    sink(name, chain, path=tmp_path / "out")
    waits, arrows, problems = perfetto(
        tmp_path / "out",
        "select dur from slice where name glob 'blocked*' or name = 'preempted' order by dur",
        "select b.ts - a.ts late, a.track_id != b.track_id apart from flow "
        "join slice a on a.id = slice_out join slice b on b.id = slice_in",
        "select name from stats where value != 0 and severity != 'info'")
    assert [int(row["dur"]) // MS for row in waits] == [100, 300, 310]
    assert [(int(row["late"]), int(row["apart"])) for row in arrows] == [(0, 1)] * 2
    assert problems == []


def test_states_survive_the_filter_and_saving_as_ctf(chain, tmp_path):
    babeltrace(chain, *callstack(), "-o", "ctf", "-w", tmp_path / "saved", timeout=TIMEOUT_S)
    assert outline(explain(tmp_path / "saved")[0]) == outline(explain(chain)[0])
    assert report(tmp_path / "saved")["main"] == report(chain)["main"]


def random_states(rng, end, tid):
    records, time = state(0, "running", tid), 0
    while (time := time + rng.randrange(1, 60)) < end:
        until = time + rng.randrange(1, 300)
        records += (blocked(time, until, tid, waker=rng.choice([0, 3 - tid])) if rng.random() < 0.7
                    else state(time, "preempted", tid) + state(until, "running", tid))
        time = until
    return records


def assert_adds_up(account):
    assert sum(account[key] for key in (*STATES, "unknown")) == account["duration"]
    listed = sum(part["duration"] for part in account["parts"])
    assert listed + account["rest"] == account["duration"]
    for part in account["parts"]:
        if part.get("waker"):
            assert_adds_up(part["waker"])


@pytest.mark.parametrize("seed", range(8))
def test_the_states_add_up_to_the_time(tmp_path, seed):
    rng = random.Random(seed)
    parts = []
    for tid in (1, 2):
        stack, time = [], 1
        for _ in range(200):
            time += rng.randrange(1, 50)
            if stack and rng.random() < 0.5:
                parts.append(call(stack.pop(), None, time, tid=tid))
            else:
                stack.append(rng.choice("abcd"))
                parts.append(call(stack[-1], time, None, tid=tid))
        parts.append(random_states(rng, time, tid))
    trace = synthetic.write(tmp_path / "t", *parts)
    for row in report(trace).values():
        assert sum(row[key] for key in STATES) == row["total"]
        assert sum(row[f"self_{key}"] for key in STATES) == row["self"]
    for account in explain(trace, "*"):
        assert_adds_up(account)


@pytest.fixture(scope="module")
def program(open_root, perf):
    return build(open_root / "planted", "waits.c")


def longest_parts(account):
    """The longest part, then that of its waker, and so on. How busy the machine is decides whether
    a thread that works is mostly running or pre-empted, so both are "work" here."""
    part = account["parts"][0]
    what = part.get("cause") or ("blocked" if part["state"] == "blocked" else "work")
    further = longest_parts(part["waker"]) if part.get("waker") else []
    return [f"{what}: {' '.join(part['stack'])}", *further]


@pytest.mark.parametrize("cause, expected", [
    ("sleep", ["blocked: query nap"]),
    ("mutex", ["mutex: query", "work: holder rebuild"]),
    ("rwlock", ["rwlock: query", "work: holder rebuild"]),
    ("condition", ["condition: query", "work: producer rebuild"]),
    ("semaphore", ["semaphore: query", "work: poster rebuild"]),
    ("join", ["join: query", "work: worker rebuild"]),
    ("chain", ["mutex: query", "mutex: middle fetch", "work: holder rebuild"]),
    ("pipe", ["blocked: query receive"]),
    ("rivals", ["work: query crunch"])])
def test_explain_names_a_planted_cause(cli, program, cause, expected):
    printed = cli("record", "--waits", "--buffer-size", "1M", program, cause).stdout
    (query,) = explain("trace", run=cli)
    assert longest_parts(query) == expected
    rows = report("trace", run=cli)
    for role, _, _ in map(str.split, printed.splitlines()):
        assert sum(rows[role][key] for key in STATES) == rows[role]["total"]
    if cause == "rivals":
        assert query["preempted"] > WORK_NS


@pytest.mark.parametrize("cause, place", [
    ("sleep", "query;nap;usleep"), ("pipe", "query;receive;read"), ("semaphore", "query;sem_wait"),
    ("condition", "query;pthread_cond_wait"), ("chain", "middle;fetch;pthread_mutex_lock")])
def test_an_ordinary_users_samples_come_with_the_stacks_of_waits(cli, open_root, perf, cause,
                                                                 place):
    plain = build(open_root / "unhooked", "waits.c", flags=("-g", "-O1", "-pthread"))
    cli("record", "--sample", "--waits", plain, cause)
    ((stack, weight),) = [item for item in waiting("trace", run=cli).items()
                          if item[0].endswith(f";play;{place}")]
    assert weight > 0.9 * WORK_NS and not stack.startswith("[incomplete stack]")


@pytest.mark.parametrize("hooks", ["fast", "direct"])
@pytest.mark.parametrize("cause, role", [("mutex", "holder"), ("rivals", "query")])
def test_running_is_within_5_per_cent_of_the_threads_cpu_clock(cli, program, hooks, cause, role):
    """A hypervisor's pause counts for only one of the two, so a disturbed run is made again.
    The clock is read around the work, and around the function with its hooks, whose first call
    in a thread can be slow."""
    def agrees():
        printed = cli("record", "--waits", "--overwrite", "--hooks", hooks, program, cause).stdout
        cpu_ns = {words[0]: int(words[2]) for words in map(str.split, printed.splitlines())}
        return 0.95 * WORK_NS < report("trace", run=cli)[role]["running"] < 1.05 * cpu_ns[role]
    assert any(agrees() for _ in range(8))
