"""Python's frames are the interpreter's own traceback, each at its place among the native ones."""
import os
import platform
import signal
import subprocess
from pathlib import Path

import pytest

from harness import PROGRAMS, ROOT, need, need_root, program, run
from live import running, stop, wait_for_samples
from pythons import (CONDA_VERSIONS, EVERY_FAULT, EXACT_SCENES, GAP, LOOP, SCENES, assert_exact,
                     interpreter, is_script, shared_library)
from recording import Recording, background, is_whole, record, wait_until

ENDS = ("3.9", "3.14", "3.14t")
VERSIONS = ["debian", *(pytest.param(one, marks=pytest.mark.full if one in ENDS else
                                     pytest.mark.matrix) for one in CONDA_VERSIONS)]


def at_points(recording):
    return [sample for sample in recording.samples
            if [frame.symbol for frame in sample.user if is_script(frame)][:1] == ["touch"]]


def outline(sample):
    """The script frames, with a bar for each entry into the evaluation loop."""
    return " ".join("|" if frame.symbol == LOOP else frame.symbol for frame in sample.user
                    if is_script(frame) or frame.symbol == LOOP)


@pytest.mark.parametrize("version", VERSIONS)
def test_chains_equal_the_traceback(version):
    recording = record(*EVERY_FAULT, interpreter(version), SCENES, *EXACT_SCENES)
    assert_exact(recording)
    assert not any(GAP in sample.names for sample in at_points(recording) if is_whole(sample))


@pytest.mark.parametrize("version", VERSIONS)
def test_python_calling_c_calling_python_keeps_that_order(version):
    recording = record(*EVERY_FAULT, interpreter(version), SCENES, "threads", "through_c")
    found = {outline(sample).replace("through_c.<locals>.", "").split(" through_c")[0]
             for sample in at_points(recording)}
    inner = "touch | point | compare_key |" if version in ("3.9", "3.10") else \
        "touch point compare_key |"
    assert found == {inner, inner + " <lambda> |"}
    assert all(map(is_whole, at_points(recording)))


@pytest.mark.parametrize("version", VERSIONS)
def test_no_frame_is_wrong_between_any_two_instructions(version):
    recording = record("-e", "cpu-clock", "-F", 10000, interpreter(version),
                       PROGRAMS / "python/busy.py", 0.5)
    chains = [tuple(frame.symbol for frame in sample.user if is_script(frame))
              for sample in recording.samples]
    chains = [chain for chain in chains if "main" in chain[-2:-1]]
    full = {(*calls, "main", "<module>")
            for calls in (("leaf", "direct"), ("key", "by_c"), ("source", "pulled"))}
    assert len(chains) > 2000
    assert full <= set(chains) <= {chain[start:] for chain in full for start in range(3)}


@pytest.mark.matrix
def test_the_layouts_are_those_of_the_headers():
    made = run(ROOT / "tests/tools/python-layouts", *map(interpreter, CONDA_VERSIONS)).stdout
    assert made == (ROOT / "bpf/shared/runtimes/python_layouts.h").read_text()


def test_a_script_that_comes_and_goes_while_the_recorder_is_stopped():
    """Every sample is parked, and the process is gone before any is read."""
    script = (f"kill -STOP $PPID; {interpreter('debian')} -S {SCENES} through_c names; "
              "kill -CONT $PPID")
    recording = record(*EVERY_FAULT, "sh", "-c", script)
    assert_exact(recording)


def test_an_embedded_shared_interpreter():
    embedded = program("python/embed.c", f"-l:{shared_library()}")
    assert_exact(record(*EVERY_FAULT, embedded, SCENES, "through_c", "threads"))


def test_in_a_container():
    """The interpreter is at a path that only its own mount namespace has."""
    need_root()
    os.mkdir("inside")
    script = (f"mount -t tmpfs none inside && cp -L {interpreter('debian')} inside/python && "
              f"inside/python {SCENES} spin through_c")
    recording = record(*EVERY_FAULT, need("unshare"), "-mpf", "sh", "-c", script)
    assert_exact(recording)


def test_attaching_to_a_running_interpreter():
    with background(interpreter("debian"), SCENES, "lines", "wait", "through_c", "wait",
                    stdin=subprocess.PIPE, stdout=subprocess.PIPE) as python:
        for _ in range(6):
            python.stdout.readline()
        with running(*EVERY_FAULT, "-p", python.pid) as recorder:
            wait_until(Path("perf.data").exists, "the recording to start")
            print(file=python.stdin, flush=True)
            stated = python.stdout.readline() + python.stdout.readline()
            wait_for_samples(2)
            python.stdin.close()
            python.wait(60)
            recorder.send_signal(signal.SIGINT)
            stderr = stop(recorder).stderr
    assert_exact(Recording(Path("perf.data"), stated, stderr))


def test_a_thread_that_sleeps_throughout_has_them():
    with background(interpreter("debian"), SCENES, "dozes", stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE) as python:
        stated = python.stdout.readline()
        wait_until(lambda: "State:\tS" in Path(f"/proc/{python.pid}/status").read_text(), "sleep")
        recording = record("--off-cpu", "--duration", 0.1, "-p", python.pid)
    assert_exact(Recording(recording.path, stated, recording.stderr), act="wait")


@pytest.mark.parametrize("options, event", [
    (["--off-cpu"], "offcpu-time"),
    (["-e", "syscalls:sys_enter_clock_nanosleep"], "syscalls:sys_enter_clock_nanosleep"),
    (["-e", "uprobe:libc:clock_nanosleep"], None),
], ids=["off-cpu", "tracepoint", "uprobe"])
def test_every_kind_of_sample_has_them(options, event):
    recording = record(*options, interpreter("debian"), SCENES, "sleeps")
    recording.samples[:] = [one for one in recording.samples if event in (None, one.event)]
    assert_exact(recording, act="nap")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the generated code is x86-64's")
def test_script_frames_stand_above_a_gap_where_the_native_walk_is_cut():
    recording = record(*EVERY_FAULT, interpreter("debian"), SCENES, "hidden")
    assert_exact(recording)
    assert {outline(sample) for sample in at_points(recording)} == {
        f"touch point hidden.<locals>.<lambda> | {GAP} hidden <module>"}


def test_no_value_leaves_the_process():
    recording = record(*EVERY_FAULT, interpreter("debian"), SCENES, "secret")
    saved = recording.path.read_bytes()
    assert b"secret.<locals>.<lambda>" in saved
    assert b"hunter2" not in saved and b"a-constant" not in saved and b"password" not in saved


def test_the_user_space_walker_says_that_it_has_none():
    recording = record(interpreter("debian"), SCENES, "spins", unwind="user")
    assert "Python's own functions are not shown: that takes the kernel walker" in recording.stderr
    assert not any(is_script(frame) for sample in recording.samples for frame in sample.user)


def test_an_unknown_version_stays_native_and_the_summary_says_why():
    Path("future.c").write_text("const unsigned long Py_Version = 0x03630000;\n"
                                f"int {LOOP}(void) {{ return 0; }}\n"
                                "int main(void) { for (volatile int i = 0; i < 1e8; i++); }\n")
    run(need("gcc"), "-rdynamic", "-o", "future", "future.c")
    recording = record("./future")
    assert "show their own functions, and this one is newer" in recording.stderr
    assert recording.chains("main")
    assert not any(is_script(frame) for sample in recording.samples for frame in sample.user)
