"""perfwalk convert and info: each format, against perf and the tools that read it."""
import gzip
import json
import os
import pty
import random
import re
import resource
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

import exports
import paces
import synthetic as s
from exports import FORMATS, export, folded, info, regroup, without_threads
from harness import PERFWALK, need, perfwalk, program, run
from recording import record
from synthetic import USER_MARK, Event, Recording


def perf(*argv):
    return run(need("perf"), *argv).stdout


def by_leaf(stacks):
    return regroup(stacks, lambda stack: stack[-1])


def pooled(name):
    """Each spells a nameless place in its own way, and perf is unsure of PLT stubs and the vDSO."""
    return "?" if re.search(r"0x|^0000|unknown|@plt$|^_init$|vdso", name) else name


def report_totals(path):
    """By event and symbol."""
    events = {}
    for line in perf("report", "-i", path, "--stdio", "--no-children", "-g", "none", "--no-group",
                     "-F", "period,sym").splitlines():
        if match := re.match(r"# Samples: .* of events? '(.*)'", line):
            totals = events[match[1]] = Counter()
        elif match := re.match(r" *(\d+) +\[.\] (\S+)", line):
            totals[pooled(re.sub("@@?[A-Z].*", "", match[2]))] += int(match[1])
    return events


@pytest.mark.parametrize("options", [
    ("-g", "-e", ",".join(paces.EVENTS)), ("-e", ",".join(paces.EVENTS), "-z"),
    ("--call-graph", "dwarf", "-e", "cpu-clock/freq=1000/"),
    ("-g", "--user-callchains", "-F", "2000", "-e", "page-faults,cpu-clock")], ids=" ".join)
def test_totals_equal_perf_report(options):
    path = paces.recorded(*options)
    expected = report_totals(path)
    assert list(expected) == [event["name"] for event in info(path)["events"]]
    for event, totals in expected.items():
        stacks = folded("-i", path, "-e", event, "--no-inline")
        assert totals == regroup(stacks, lambda stack: pooled(stack[-1]))


def without_names(text):
    """Where a call is its function's last instruction, perf names the next; see also pooled()."""
    return re.sub(r" \S+( \([^()]*\))$", r"\1", text, flags=re.M)


@pytest.mark.parametrize("make", [
    paces.two_events, paces.with_tracepoint,
    lambda: paces.recorded("-e", "cpu-clock,sched:sched_switch", "-o", "-", tracefs=True),
    lambda: paces.recorded("-e", ",".join(paces.EVENTS), "-z")])
def test_script_is_that_of_perf(make):
    ours, theirs = export("script", "-i", make(), "--no-inline").decode(), \
        perf("script", "-i", make(), "--no-inline")
    assert without_names(ours) == without_names(theirs)
    in_program = re.compile(r".* (?:steady|burst)\+.*", re.M)
    assert in_program.findall(ours) == in_program.findall(theirs) != []


def test_every_format_holds_the_same_stacks():
    source = "-i", paces.two_events()
    stacks = {event: folded(*source, "-e", event) for event in paces.EVENTS}
    first = stacks[paces.EVENTS[0]]
    assert max(first, key=first.get)[-7:] == ("main", *["steady"] * 4, "spin", "innermost")
    assert folded(*source) == exports.svg(*source) == first
    assert exports.pprof(*source) == stacks
    assert exports.perfetto(*source)[0] == {e: without_threads(stacks[e]) for e in stacks}
    for read in (exports.firefox, exports.speedscope):
        assert without_threads(read(*source)) == without_threads(first)
        assert {stack[0] for stack in read(*source)} == {"two_paces", "bursty"}
    for event, found in exports.script(*source).items():
        assert by_leaf(found)["innermost"] == by_leaf(stacks[event])["innermost"]
        assert sum(found.values()) == sum(stacks[event].values())
    assert exports.callgrind(*source) == by_leaf(first)
    inclusive = exports.callgrind(*source, inclusive=True)
    for name in ("main", "steady", "burst", "spin"):
        assert inclusive[name] == sum(weight for stack, weight in first.items() if name in stack)


def test_a_format_of_one_event_says_which():
    for kind in ("folded", "svg", "speedscope", "firefox"):
        said = perfwalk("convert", "-i", paces.two_events(), "-f", kind, "--symfs", ".").stderr
        assert f"it has {paces.EVENTS[0]}, and 1 more" in said
    said = perfwalk("convert", "-i", paces.two_events(), "-e", "cycles", status=1).stderr
    assert ", ".join(paces.EVENTS) in said
    assert sum(folded("-i", paces.two_events(), "-e", "page-faults", "--weight", "samples")
               .values()) == info(paces.two_events())["events"][1]["samples"]


def test_pprof_has_the_mappings_inlines_and_lines_of_llvm_symbolizer():
    profile = exports.pprof_message("-i", paces.two_events())
    strings = [text.decode() for text in profile["string_table"]]
    mapping = profile["mapping"][0]
    assert strings[mapping["filename"][0]] == str(paces.binary())
    assert f"ID: {strings[mapping['build_id'][0]]}\n" in run("readelf", "-n", paces.binary()).stdout
    functions = {function["id"][0]: function for function in profile["function"]}
    places = [place for place in profile["location"] if place["mapping_id"] == mapping["id"]]
    bias = mapping["memory_start"][0] - mapping["file_offset"][0]
    answers = json.loads(run(need("llvm-symbolizer"), "--output-style=JSON", "-e", paces.binary(),
                             *(hex(place["address"][0] - bias) for place in places)).stdout)
    assert any(len(place["line"]) == 3 for place in places)
    for place, answer in zip(places, answers):
        ours = [(*(strings[functions[line["function_id"][0]][key][0]]
                   for key in ("name", "filename")), line["line"][0]) for line in place["line"]]
        if answer["Symbol"][0]["Line"]:
            assert ours == [(f["FunctionName"], f["FileName"], f["Line"]) for f in answer["Symbol"]]


def test_tracepoints_are_firefox_markers_with_fields_and_stacks():
    path = paces.with_tracepoint()
    profile = json.loads(export("firefox", "-i", path))
    markers = [(thread, data) for thread in profile["threads"]
               for data in thread["markers"]["data"]]
    assert sorted(data["fields"] for _, data in markers) == sorted(
        re.findall(r"sched:sched_switch: (.*)", perf("script", "-G", "-i", path)))
    assert sum("schedule" in exports.firefox_stack(thread, data["cause"]["stack"])
               for thread, data in markers) >= 20
    categories = {profile["meta"]["categories"][number]["name"] for thread in profile["threads"]
                  for number in thread["frameTable"]["category"]}
    assert categories == {"User", "Kernel"}


def test_a_damaged_tracepoint_format_costs_only_the_fields():
    data = paces.with_tracepoint().read_bytes()
    start, end = data.index(b"name: sched_switch"), data.index(b"REC->next_prio\n")
    damaged = [data.replace(b"REC->next_prio\n", b"REC->next_pid/0"),
               data.replace(b"offset:8;", b"offset:-8")]
    for rng in map(random.Random, range(20)):
        at = rng.randrange(start, end)
        damaged.append(data[:at] + bytes([rng.choice(b'/%0(){}[],:?"*-')]) + data[at + 1:])
    count = info(paces.with_tracepoint())["events"][1]["samples"]
    for variant in damaged:
        text = export("script", "-i", "-", "--symfs", ".", input=variant)
        assert text.count(b"sched:sched_switch: ") == count


def test_our_own_recording():
    made = record("-e", "cpu-clock", "-F", "2000", program("two_paces.c", "-fno-ipa-cp"))
    described = info()
    assert (described["samples"], described["lost"]) == (made.written, made.lost)
    assert described["unwinder"] == "kernel" and described["whole"] > 0.95 * described["walkable"]
    assert sum(described["ends"].values()) == described["samples"]
    assert f"{described['whole']} of {described['walkable']}" in perfwalk("info").stdout
    in_perf = Counter(tuple(frame.symbol for frame in reversed(sample.user))
                      for sample in made.samples if not sample.kernel)
    ours = without_threads(folded("--no-inline", "--weight", "samples"))
    busiest, count = in_perf.most_common(1)[0]
    assert regroup(ours, lambda stack: stack[-5:])[busiest[-5:]] == count > 50
    perfwalk("convert", "-o", "again.data")
    assert folded("-i", "again.data") == folded()
    assert info("again.data")["ends"] == described["ends"]


def test_stack_copies_become_callchains():
    path = paces.with_stack_copies()
    perfwalk("convert", "-i", path, "-o", "small.data")
    described = info("small.data")
    assert described["samples"] == info(path)["samples"]
    assert (described["events"][0]["stacks"], described["unwinder"]) == ("callchains", "convert")
    assert described["whole"] >= 0.95 * described["walkable"] > 50
    assert path.stat().st_size - Path("small.data").stat().st_size > 7000 * described["walkable"]
    assert folded("-i", "small.data") == folded("-i", path)

    def chains(file):
        text = perf("script", "-i", file, "--no-inline", "-F", "ip")
        return [block.split() for block in text.split("\n\n")]

    # Without a cached copy of the vDSO, perf gives up there.
    pairs = list(zip(chains("small.data"), chains(path), strict=True))
    assert sum(ours == theirs for ours, theirs in pairs) > 0.6 * len(pairs)
    assert sum(ours[:len(theirs)] == theirs for ours, theirs in pairs) > 0.95 * len(pairs)


NAMES = {b"a b 12": "a b 12", b"x;y": "x;y", b"": ":13", b"two\nlines": "two\nlines",
         "ééééééé€".encode()[:15]: "ééééééé\ufffd", b'<a>&"\\]]>': '<a>&"\\]]>',
         b"\x1b[2J\x01": "\x1b[2J\x01", b"(1) fn=x": "(1) fn=x"}


def test_names_stay_text():
    recording, exact = Recording(), Counter()
    for tid, (name, text) in enumerate(NAMES.items(), 11):
        recording.comm(1, name, tid)
        recording.sample(1, tid, recording.chain_of(b"f" + name, b"leaf"), tid, period=tid)
        exact[(text, "f" + text * bool(name), "leaf")] = tid
    recording.strings[3] = b"\x1b[2J\xff"
    recording.save()
    in_lines = regroup(exact, lambda stack: tuple(
        name.replace("\n", r"\n").replace("\x1b", r"\x1b").replace("\x01", r"\x01")
        for name in stack))
    assert exports.pprof()["cpu-clock"] == exports.firefox() == exports.speedscope() == exact
    stacks, threads = exports.perfetto()
    assert stacks["cpu-clock"] == without_threads(exact)
    assert list(threads.values()) == list(NAMES.values())
    assert exports.svg() == in_lines
    assert folded() == regroup(in_lines, lambda stack: tuple(n.replace(";", ":") for n in stack))
    assert without_threads(exports.script()["cpu-clock"]) == without_threads(in_lines)
    inclusive = exports.callgrind(inclusive=True)
    assert all(inclusive[stack[1]] == weight for stack, weight in in_lines.items())
    assert info()["host"] == "\x1b[2J\ufffd" and "\x1b" not in perfwalk("info").stdout


def test_a_thread_has_the_name_of_the_moment():
    recording = Recording()
    for moment, name in ((1, "before"), (3, "after")):
        recording.comm(1, name, time=moment)
        recording.sample(1, moment + 1, recording.chain_of("f"))
    assert set(folded("-i", recording.save())) == {("before", "f"), ("after", "f")}
    assert exports.firefox() == {("after", "f"): 2000}


def test_a_stack_as_deep_as_a_record_allows():
    recording = Recording()
    recording.sample(1, 1, recording.chain_of(*["f"] * 8000))
    expected = {(":1", *["f"] * 8000): 1000}
    assert folded("-i", recording.save()) == exports.firefox() == expected
    assert exports.pprof()["cpu-clock"] == expected


def test_a_flame_graph_keeps_its_widest_boxes_in_3_mb():
    recording = Recording()
    for number in range(1, 301):
        names = (f"f{number}_{level}<{'long' * 20}>" for level in range(100))
        recording.sample(1, number, recording.chain_of(*names), period=number)
    done = perfwalk("convert", recording.save(), "-f", "svg", text=False)
    assert 2_500_000 < len(done.stdout) < 3_000_000 and b"under 3 MB" in done.stderr
    boxes = Counter(weight for _, level, weight, _ in exports.svg_boxes(done.stdout) if level > 1)
    assert min(boxes) < 200 and all(boxes[weight] == 100 for weight in range(min(boxes) + 1, 301))


def test_a_flame_graph_of_many_small_boxes_loses_none():
    recording, rng = Recording(), random.Random(1)
    for number in range(9000):
        names = rng.choices(["a", "b", "c<&>", "d"], k=rng.randrange(1, 40))
        recording.sample(1, number, recording.chain_of(*["same"] * (number % 3 * 30), *names[:13]),
                         period=rng.randrange(1, 9))
    recording.save()
    assert exports.svg() == folded() == exports.speedscope()
    lines = [line.split(" ")[0].split(";") for line in export("folded").decode().splitlines()]
    assert lines == sorted(lines) and len(lines) == len(folded())


def test_threads_of_one_name_share_their_lines_however_the_work_is_divided():
    recording, rng, expected = Recording(), random.Random(2), Counter()
    for tid in range(1, 31):
        recording.comm(1, "worker", tid)
    for number in range(1, 30000):
        names = rng.choices(["a", "b", "c" * 100], k=rng.randrange(1, 12))
        recording.sample(1, number, recording.chain_of(*names), rng.randint(1, 30), period=number)
        expected[("worker", *names)] += number
    recording.save()
    assert len(expected) > 10000 and export("folded").decode() == "".join(
        f"{';'.join(stack)} {weight}\n" for stack, weight in sorted(expected.items()))


@pytest.mark.parametrize("options", [
    ("--pid", "{pid}"), ("--tid", "{tid}"), ("--comm", "bursty,nobody"), ("--time", "{middle},"),
    ("--time", ",{middle}"), ("--time", "10%-35%"), ("--time", "25%/2,25%/4")], ids=" ".join)
def test_filters_take_what_perf_takes(options):
    path = paces.two_events()
    tasks = perf("script", "-i", path, "-G", "-F", "pid,tid", "-c", "bursty")
    pid, tid = tasks.split()[0].split("/")
    middle = (info(path)["first_sample_ns"] + info(path)["duration_ns"] // 2) // 1000 / 1e6
    option, value = options[0], options[1].format(pid=pid, tid=tid, middle=f"{middle:.6f}")
    expected = perf("script", "-i", path, "-G", "-F", "event", option + "s" * (option == "--comm"),
                    value).count(paces.EVENTS[0])
    assert expected > 0
    assert sum(folded("-i", path, "--weight", "samples", "--symfs", ".", option, value)
               .values()) == expected
    perfwalk("convert", "-i", path, "-o", "part.data", option, value)
    assert info("part.data")["events"][0]["samples"] == expected


def test_every_format_can_be_empty():
    for kind in FORMATS:
        done = perfwalk("convert", "-i", paces.two_events(), "--pid", "1", "-f", kind, "-o", kind)
        assert "no sample passed the filters" in done.stderr
    nothing = "-i", paces.two_events(), "--pid", "1"
    assert not any(read(*nothing) for read in (folded, exports.svg, exports.pprof, exports.firefox,
                                               exports.speedscope, exports.script))


SECOND = 10**9


def running_and_waiting(running, form="plain", order="<"):
    """A second of running, then two of waiting."""
    recording = Recording(running, s.off_cpu_event(s.USUAL | s.RAW * (form == "packed")),
                          order=order)
    recording.comm(1, "p")
    recording.mmap(1, "/absent/x", 0x1000)
    for tick in range(100):
        recording.sample(1, SECOND + tick * SECOND // 100, [USER_MARK, 0x1001],
                         period=SECOND // 100)
    recording.round()
    chain = [USER_MARK, 0x1002]
    if form == "packed":
        raw = recording.pack("II", 1, 1) + recording.words([2 * SECOND, 2, *chain, 0]) + bytes(4)
        recording.sample(9, 4 * SECOND, [], event=1, ip=0, raw=raw)
    else:
        recording.sample(1, 4 * SECOND if form == "plain" else 0xffffffff00000000, chain,
                         period=2 * SECOND, event=1)
    return recording.save()


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("form", ["plain", "totals", "packed"])
def test_wall_joins_running_and_waiting(form, order):
    running_and_waiting(Event(), form, order)
    expected = {("p", "x+0x1"): SECOND, ("p", "x+0x2", "[off-cpu]"): 2 * SECOND}
    assert folded("-e", "offcpu-time") == {("p", "x+0x2"): 2 * SECOND}
    assert folded("--wall") == exports.svg("--wall") == exports.firefox("--wall") == expected
    assert exports.speedscope("--wall") == exports.pprof("--wall")["wall"] == expected
    assert exports.perfetto("--wall")[0] == {"wall": without_threads(expected)}
    assert by_leaf(exports.script("--wall")["wall"])["[off-cpu]"] == 2 * SECOND
    assert info()["duration_ns"] <= 3 * SECOND
    perfwalk("convert", "-o", "again.data")
    assert folded("--wall", "-i", "again.data") == expected


@pytest.mark.parametrize("form", ["plain", "packed"])
def test_wall_clips_a_wait_to_the_time_asked_for(form):
    running_and_waiting(Event(), form)
    assert by_leaf(folded("--wall", "--time", "1.5,2.25")) == {
        "x+0x1": SECOND // 2, "[off-cpu]": SECOND // 4}


def test_wall_times_cycles_by_their_frequency_or_refuses():
    running_and_waiting(Event("cycles", s.HARDWARE, period=100, freq=True))
    assert by_leaf(folded("--wall")) == {"x+0x1": SECOND, "[off-cpu]": 2 * SECOND}
    running_and_waiting(Event("cycles", s.HARDWARE))
    assert "cannot tell running time from cycles" in perfwalk("convert", "--wall", status=1).stderr
    assert "--off-cpu" in perfwalk("convert", "--wall", "-i", Recording().save(), status=1).stderr


@pytest.mark.parametrize("name, kind", [
    ("a.folded", "folded"), ("A.SVG", "svg"), ("a.pb.gz", "pprof"), ("a.pprof", "pprof"),
    ("a.json", "firefox"), ("a.json.gz", "firefox"), ("a.speedscope.json", "speedscope"),
    ("a.pftrace", "perfetto"), ("callgrind.out.1", "callgrind"), ("a.txt", "script")])
def test_the_name_implies_the_format(name, kind):
    running_and_waiting(Event())
    perfwalk("convert", "-o", name)
    data = Path(name).read_bytes()
    assert (gzip.decompress(data) if name == "a.json.gz" else data) == export(kind)


@pytest.mark.parametrize("argv", [
    "convert -f flame", "convert -o a.xyz", "convert --lines -f pprof", "convert --pid 1,x",
    "convert --time 3,2", "convert --time 200%", "convert --bogus", "convert -i", "info a b",
    "convert --wall --weight samples", "convert --wall -f perf", "convert --symfs absent",
    "info -x", "repair"])
def test_bad_usage(argv):
    assert re.fullmatch(r"perfwalk: .*; see perfwalk \w+ --help\n",
                        perfwalk(*argv.split(), status=129).stderr)


@pytest.mark.parametrize("kind", FORMATS)
def test_an_old_output_survives_a_failure(kind):
    def small_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    Path("out").write_text("old")
    source = "-i", paces.two_events(), "-f", kind, "--symfs", "home"
    done = perfwalk("convert", *source, "-o", "out", status=1, preexec_fn=small_files)
    assert "cannot write out: File too large" in done.stderr
    assert Path("out").read_text() == "old" and sorted(os.listdir()) == ["home", "out"]
    assert "No space left" in perfwalk("convert", *source, "-o", "/dev/full", status=1).stderr


def test_the_input_is_never_the_output():
    before = Path(running_and_waiting(Event())).read_bytes()
    os.symlink("perf.data", "link.data")
    for command in ("convert", "repair"):
        assert "is the input" in perfwalk(command, "-o", "link.data", status=1).stderr
    assert Path("perf.data").read_bytes() == before


def test_progress_shows_on_a_terminal():
    recording = Recording()
    recording.sample(1, 0, [1])
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    with subprocess.Popen([PERFWALK, "convert", "-i", "-", "-o", "out.folded"], bufsize=0,
                          stdin=subprocess.PIPE, stderr=theirs) as child:
        child.stdin.write(recording.as_pipe())
        shown, deadline = b"", time.monotonic() + 60
        while b"samples" not in shown and time.monotonic() < deadline:
            child.stdin.write(recording.records[0] * 2048)
            time.sleep(0.05)
            shown += open(ours, "rb", buffering=0, closefd=False).read() or b""
    assert re.search(rb"perfwalk: read \d+ samples", shown) and child.returncode == 0
    os.close(ours)
    os.close(theirs)


def test_info_describes_the_recording():
    path = paces.two_events()
    described, text = info(path), perfwalk("info", "-i", path).stdout
    times = perf("script", "-G", "--ns", "-F", "time", "-i", path).replace(".", "").split(":")[:-1]
    assert (described["samples"], described["lost"]) == (len(times), 0)
    assert described["duration_ns"] == int(times[-1]) - int(times[0])
    assert (described["host"], described["kernel"], described["arch"]) == tuple(
        os.uname()[n] for n in (1, 2, 4))
    assert described["command"][-1] == str(paces.binary())
    assert [(event["frequency"], event["period"]) for event in described["events"]] == [
        (2000, None), (None, 3)]
    for fact in (described["kernel"], str(paces.binary()), f" {len(times)}\n", *paces.EVENTS):
        assert fact in text
