"""JavaScript frames in node, against V8's own stack traces."""
import re
import shutil
import struct
import subprocess
from itertools import takewhile
from pathlib import Path

import pytest

from harness import conda, need, need_root, program, run
from live import running, stop
from nodes import (SCRIPTS, assert_addon_is_crossed, command, javascript_chains, points_reached,
                   record_node, traces)
from recording import (background, in_exec_or_exit, is_whole, read_samples, record, wait_until,
                       whole_share)
from script_places import UNNAMED, is_generated, is_script, lacks_a_name, record_sleepers

OLDEST, NEWEST = "18", "26"
NODES = ["installed", *(pytest.param(it, marks=pytest.mark.full) for it in (OLDEST, NEWEST)),
         *(pytest.param(it, marks=pytest.mark.matrix) for it in ("20", "22", "24", "25"))]


@pytest.fixture(params=NODES)
def node(request):
    if request.param.isdigit():
        return conda(f"nodejs={request.param}") / "node"
    return need("node")


def test_each_tier_gives_v8s_stack_trace(node):
    recording = record_node(1000, *command(node, "tiers.js"))
    labels = set(traces(recording.stdout).values())
    assert labels >= {"baseline", "optimised", "interpreted", "deoptimised"}
    assert points_reached(recording.samples, recording.stdout) == labels
    assert whole_share(recording.samples) > .99


def test_no_flag_is_advised_for_what_ran_before_the_recorder_had_read_node():
    recording = record("-e", "cpu-clock", "-F", 1000, "--", "sh", "-c",
                       'kill -STOP $PPID; exec "$@"', "-", *command(need("node"), "early.js"))
    early = takewhile(lambda sample: not any(map(is_script, sample.user)), recording.samples)
    count = sum(any(map(is_generated, sample.user)) for sample in early)
    assert f": {count} stacks have unnamed JIT code from before" in recording.stderr
    assert any("sum" in sample.names for sample in recording.samples)
    assert "--perf-basic-prof" not in recording.stderr


def test_functions_whose_names_do_not_fit_in_a_sample_are_marked_and_counted(node):
    recording = record_node(500, *command(node, "long_names.js"))
    spinning = [sample.names for sample in recording.samples if "spin" in sample.names]
    assert UNNAMED in spinning[0] and UNNAMED not in spinning[-1]
    for names in spinning:
        links = names[names.index("spin") + 1:][:150]
        assert all(name in (UNNAMED, f"link{at}_".ljust(1000, "x"))
                   for at, name in enumerate(links))
    marked = sum(UNNAMED in sample.names for sample in read_samples(recording.path))
    assert f": {marked} stacks have a marker for script frames" in recording.stderr


@pytest.mark.full
def test_maglev_gives_inlined_functions_at_their_first_lines():
    node = conda(f"nodejs={NEWEST}") / "node"
    recording = record_node(1000, *command(node, "tiers.js", "maglev"))
    trace = next(trace for trace, label in traces(recording.stdout).items() if label == "maglev")
    first_lines = {"inner": 6, "middle": 12, "outer": 18}
    assert {chain[2:] for chain in javascript_chains(recording.samples)
            if trace[3] in chain and chain[0][0] == "spin"} == {
        tuple((name, file, first_lines.get(name, line)) for name, file, line in trace)}


def test_slow_paths_are_not_charged_to_the_function_whose_code_they_follow(node):
    recording = record_node(2000, *command(node, "slow_paths.js"))
    samples = [sample for sample in recording.samples if sample.comm == "optimised"]
    assert sum("step" in sample.names for sample in samples) > 100
    assert {"store", "truncate", "grow"}.intersection(
        name for sample in samples for name in sample.names) == {"store", "truncate"}


def test_collections_are_not_charged_to_the_function_whose_code_precedes_the_allocation(node):
    recording = record_node(2000, node, "--max-semi-space-size=1",
                            *command(node, "allocations.js")[1:])
    collections = [sample.names for sample in recording.samples if sample.comm == "optimised"
                   and any("CollectGarbage" in name for name in sample.names)]
    assert sum("step" in names for names in collections) >= 10
    assert not any("grow" in names for names in collections)


def test_each_kind_of_call_gives_v8s_stack_trace(node):
    recording = record_node(500, *command(node, "shapes.js"))
    labels = set(traces(recording.stdout).values())
    assert len(labels) == 16
    assert points_reached(recording.samples, recording.stdout) == labels
    assert whole_share(recording.samples) > .99

    # Native frames keep their places between the functions.
    between = {";".join(sample.names) for sample in recording.samples
               if "spin" in sample.names and "toJSON" in sample.names}
    assert between and all(re.search(r"point;toJSON;.*v8::internal::Execution::Call;.*Json.*;main;"
                                     r".*node::Start", chain) for chain in between)


def test_an_addon_without_frame_pointers_is_crossed_in_both_directions(node):
    addon = program("node/addon.c", "-shared", "-fPIC")
    recording = record_node(1000, *command(node, "addon.js", addon))
    assert_addon_is_crossed(recording)


def test_no_name_is_another_functions_while_the_collector_moves_them(node):
    flags = ["--compact-on-every-full-gc", "--max-semi-space-size=1"]
    recording = record_node(2000, node, *flags, *command(node, "churn.js", 40)[1:])
    calls = ["inner", "middle", "outer"]
    seen, in_collector = set(), 0
    for sample, chain in zip(recording.samples, javascript_chains(recording.samples)):
        made = [frame for frame in chain if re.fullmatch(r"/\d+\.js", frame[1]) and frame[0]]
        if made:
            n = made[0][1][1:-3]
            assert made == [(name + n, f"/{n}.js", 3 - calls.index(name))
                            for name in calls[-len(made):]]
            assert chain[chain.index(made[-1]) + 1][1].endswith("churn.js")
            seen.add(n)
            in_collector += any("CollectGarbage" in name for name in sample.names)
    assert len(seen) >= 35 and in_collector >= 10


def test_generated_frames_are_named(node):
    """Short functions have many samples in their prologues and epilogues."""
    recording = record_node(2000, node, "-e",
                            "const fib = (n) => n < 2 ? n : fib(n - 1) + fib(n - 2); fib(37)")
    samples = [sample for sample in recording.samples if not in_exec_or_exit(sample)]
    assert sum("fib" in sample.names for sample in samples) > 20
    assert sum(map(lacks_a_name, samples)) < .02 * len(samples)


def record_service(node, request, *options, prefix=()):
    """Attaches to a process that is past its start, and sends requests until one is recorded."""
    with background(*prefix, *command(node, "service.js"), stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE) as service:
        assert service.stdout.readline() == "ready\n"
        children = Path(f"/proc/{service.pid}/task/{service.pid}/children").read_text().split()
        with running(*options, "-p", children[0] if prefix else service.pid) as recorder:
            wait_until(Path("perf.data").exists, "the recording to start")

            # It outlives the recorder, which reads long sources from it. Three requests are done.
            print(f"{request}\n" * 4, end="", file=service.stdin, flush=True)
            output = "".join(service.stdout.readline() for _ in range(4))
            return stop(recorder).samples, output


def test_a_running_process_is_named(node):
    assert points_reached(*record_service(node, "r", "-F", 1000)) == {"r"}


@pytest.mark.full
def test_a_second_mapping_of_v8s_code_is_not_taken_for_its_file():
    """V8 maps its builtins again near its heap, which lies below this build's libnode."""
    node = conda("nodejs=20") / "node"
    assert points_reached(*record_service(node, "r", "-F", 1000)) == {"r"}


def test_waits_are_named(node):
    samples, output = record_service(node, "w", "--off-cpu")
    waits = [sample for sample in samples if "off" in sample.event]
    assert points_reached(waits, output, action="nap") == {"w"}


def test_a_thread_that_was_asleep_at_the_attach_has_its_frames(node):
    with background(*command(node, "service.js"), stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE) as service:
        print("b", file=service.stdin, flush=True)
        output = service.stdout.readline() + service.stdout.readline()
        samples = record_sleepers(service.pid).samples
    assert points_reached(samples, output, action="block") == {"b"}
    assert all(is_whole(sample) for sample in samples if "block" in sample.names)


def test_a_process_in_a_container_is_named(node):
    need_root()
    container = [need("unshare"), "-mpf", "--mount-proc", "--kill-child"]
    assert points_reached(*record_service(node, "r", "-F", 1000, prefix=container)) == {"r"}


def test_a_module_has_its_path_and_not_its_url(node):
    module = Path("a module.mjs").absolute()
    module.write_text(f"import point from '{SCRIPTS}/points.js';\n\npoint('module');\n")
    recording = record_node(1000, *command(node, module))
    assert {chain[2] for chain in javascript_chains(recording.samples)
            if chain[:1] and chain[0][0] == "spin"} == {("", str(module), 3)}


def test_an_unknown_version_is_refused_with_a_reason():
    """The file that holds V8 is copied, and given another version, with which it cannot run."""
    node = Path(need("node")).resolve()
    library = re.search(r"=> (\S*/libnode\S*)", run("ldd", node).stdout)
    copy = Path(shutil.copy(library[1] if library else node, ".")).absolute()
    address = int(re.search(r"(\w+) \w _ZN2v88internal7Version6minor_E",
                            run(need("nm"), "-D", copy).stdout)[1], 16)
    segments = re.findall(r"LOAD +(0x\w+) (0x\w+)", run(need("readelf"), "-lW", copy).stdout)
    offset, start = max((int(offset, 16), int(start, 16)) for offset, start in segments
                        if int(start, 16) <= address)
    with copy.open("r+b") as file:
        file.seek(address - start + offset)
        file.write(struct.pack("i", 77))

    recording = record("--", "env", "LD_LIBRARY_PATH=.", node if library else copy, "--version")
    assert len(re.findall(r"JavaScript functions stay unnamed: V8 is \d+\.77, .*--perf-basic-prof",
                          recording.stderr)) == 1
